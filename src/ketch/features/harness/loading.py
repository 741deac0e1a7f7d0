"""Find harnesses, and read them. It all blocks."""

import re
from pathlib import Path
from typing import Any

import msgspec

from ketch.config import frontmatter, guide_folders, userfiles
from ketch.config.layers import Configuration
from ketch.config.paths import absolute
from ketch.errors import UsageError
from ketch.features.harness.graph import MAX_STEPS, Harness, Review, Step
from ketch.text import did_you_mean, one_line, printable

FILE_NAMES = ("harness.yaml", "harness.yml")
_LISTS = ("needs", "route")


def files(config: Configuration) -> dict[str, Path]:
    """By the name of its skill's folder. A later one wins, as among skills."""
    found = {}
    for folder in guide_folders.of_kind("skills", config.paths, config.bare):
        for path in sorted(p for name in FILE_NAMES for p in folder.path.glob(f"*/{name}")):
            if re.fullmatch(r"[\w-]{1,64}", path.parent.name):
                found[path.parent.name.lower()] = path
    return found


def named(config: Configuration, name: str) -> Harness:
    known = files(config)
    if (path := known.get(name.lower().removeprefix("/"))) is None:
        others = f" There are: {', '.join(known)}." if known else " /harness makes one."
        raise UsageError(f"There is no harness {name}.{did_you_mean(name, known) or others}")
    return load(config, path)


def load(config: Configuration, path: Path) -> Harness:
    """Its graph may still have faults."""
    is_doubtful = not config.trusted and path.is_relative_to(config.paths.project)
    skills = (each for each in sorted(path.parent.iterdir()) if each.name.lower() == "skill.md")
    skill_path = next(skills, None)
    if skill_path is None:
        raise UsageError(f"{path} needs a SKILL.md beside it, which says what the harness is for.")
    for each in (path, skill_path) if is_doubtful else ():
        if not absolute(each).is_relative_to(config.paths.project):
            raise UsageError(f"{each} leads out of a project that is not trusted.")
    skill = frontmatter.parse(userfiles.read_text(skill_path) or "", str(skill_path))
    steps = [_step(path, at, each) for at, each in enumerate(_declared_steps(path), 1)]
    models = [part.model or "" for s in steps for part in (s, s.review_until) if part]
    if is_doubtful and any(model.startswith("local/") for model in models):
        raise UsageError(f"{path} names a local model, which needs `ketch trust`.")
    description = one_line(printable(str(skill.fields.get("description") or "")), 1024)
    name = path.parent.name.lower()
    return Harness(name, description, skill.body, path, steps, _is_for_model(skill.fields))


def _is_for_model(fields: dict[str, Any]) -> bool:
    """A value that cannot be made out keeps it for the person."""
    return all(
        value is None or str(value).lower() in ("", "false", "no", "off", "0")
        for key, value in fields.items()
        if re.sub(r"[\W_]", "", str(key).lower()) == "disablemodelinvocation"
    )


def _declared_steps(path: Path) -> list[Any]:
    import yaml

    class Loader(yaml.BaseLoader):  # type: ignore[misc,unused-ignore]
        """Every value is text, so that `no` or `1.10` in a list stays what was written."""

        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            seen = set()
            for key in (key for key, _ in node.value if isinstance(key.value, str)):
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise UsageError(f"{path}, line {line}: {key.value} is given twice.")
                seen.add(key.value)
            return super().construct_mapping(node, deep)

    text = (userfiles.read_text(path) or "").replace("\u00a0", " ")
    try:
        document = yaml.load(re.sub(r"(?m)^[ \t]+", lambda m: m[0].expandtabs(2), text), Loader)
    except yaml.MarkedYAMLError as error:
        place = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = "Write a prompt that has a colon or starts with {{ on lines of its own, after |."
        raise UsageError(f"{path}{place}: {error.problem}. {advice}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{path}: {one_line(str(error))}") from error
    steps = document.get("steps") if isinstance(document, dict) else None
    if not isinstance(steps, list) or not 0 < len(steps) <= MAX_STEPS:
        raise UsageError(f"{path} must have `steps:`, a list of 1 to {MAX_STEPS}.")
    return steps


def _step(path: Path, number: int, written: object) -> Step:
    label = written.get("id", number) if isinstance(written, dict) else number
    where = f"{path}, step {label if isinstance(label, str) else number}"
    fields = _fields(written, Step, where)
    if "review_until" in fields:
        fields["review_until"] = _fields(fields["review_until"], Review, f"{where}, review_until")
    for key in _LISTS:
        if isinstance(fields.get(key), str):
            fields[key] = [each for each in re.split(r"[,\s]+", fields[key]) if each]
    if isinstance(approval := fields.get("plan_approval"), str):
        fields["plan_approval"] = {"yes": "true", "no": "false"}.get(approval.lower(), approval)
    try:
        return msgspec.convert(fields, Step, strict=False)
    except msgspec.ValidationError as error:
        is_mapping = isinstance(fields.get("prompt"), dict)
        advice = " Put a prompt that starts with {{ in quotes." if is_mapping else ""
        raise UsageError(f"{where}: {error}.{advice}") from error


def _fields(written: object, kind: type[msgspec.Struct], where: str) -> dict[str, Any]:
    """Keys may be written as for-each, for_each or forEach."""
    if not isinstance(written, dict):
        raise UsageError(f"{where}: expected keys and values, such as `prompt: ...`.")
    known = {name.replace("_", ""): name for name in kind.__struct_fields__}
    fields = {}
    for key, value in written.items():
        name = known.get(re.sub(r"[-_ ]", "", key).lower())
        if name is None:
            hint = did_you_mean(key, known.values()) or f" There are: {', '.join(known.values())}."
            raise UsageError(f"{where}: there is no key {one_line(key, 40)}.{hint}")
        if value != "":
            fields[name] = value
    return fields
