"""Read a guide's file. One whose restrictions cannot be made out is not loaded. It all blocks."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from ketch.config import frontmatter, rules, userfiles
from ketch.config.frontmatter import Document
from ketch.config.guide_folders import GuideFolder, Scope
from ketch.config.layers import Configuration
from ketch.config.paths import absolute
from ketch.config.rules import Rule
from ketch.engine.workspace import Workspace
from ketch.errors import UsageError
from ketch.text import one_line, printable, well_formed

G = TypeVar("G")
BUILT_IN = Path(__file__).parent / "builtin"
MAX_BODY_CHARACTERS = 200_000
MAX_DESCRIPTION_CHARACTERS = 1024
_RESTRICTION = (
    r"(?im)^\W{0,4}((dis)?allowed.?tools|tools|permission|disable.?model.?invocation)\s*[:=]"
)
_LOOKED_AT_LINES = 20
_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}


class GuideFile(msgspec.Struct, frozen=True):
    path: Path
    scope: Scope
    # The name that its place gives it.
    name: str
    # Its keys are in lower case, and without - and _.
    document: Document
    header: str

    def text(self, key: str) -> str:
        value = self.document.fields.get(key)
        if isinstance(value, list):  # as in `argument-hint: [file]`
            value = f"[{', '.join(map(str, value))}]"
        return "" if value is None else printable(str(value)).strip()

    def flag(self, key: str, default: bool) -> bool:
        written = self.text(key).lower()
        if written and written not in _TRUTH:
            raise self.mistake(f"expected true or false, not {one_line(written, 40)!r}")
        return _TRUTH.get(written, default)

    def given_name(self) -> str:
        return as_name(self.text("name")) or self.name

    def description(self) -> str:
        first_line = self.document.body.partition("\n")[0].lstrip("# ")
        written = self.text("description") or printable(first_line)
        written = f"{written} {self.text('whentouse')}".strip()
        return one_line(written, MAX_DESCRIPTION_CHARACTERS)

    def model(self, is_trusted: bool) -> str | None:
        """None for the one in use. A local model's name needs trust, as it fetches a file."""
        name = self.text("model")
        is_withheld = self.scope == "project" and not is_trusted and name.startswith("local/")
        return None if name.lower() in ("", "inherit") or is_withheld else name

    def tool_rules(self, *keys: str) -> list[Rule] | None:
        """From the first of the keys that has a value."""
        key = next((each for each in keys if self.document.fields.get(each) not in (None, "")), "")
        if not key:
            return None
        forms = [f for each in self.document.strings(key) for f in rules.split_short_forms(each)]
        for form in forms:
            if not re.fullmatch(r"[\w*.-]+(\(.+\))?", form):
                raise self.mistake(f"{one_line(form, 60)!r} is no tool, or rule like Bash(git *)")
        return [rules.from_short_form(form, "allow", self.name) for form in forms]

    def mistake(self, problem: str) -> UsageError:
        return UsageError(f"{self.path}: {problem}.")


class Found(msgspec.Struct, Generic[G]):
    """By name in lower case."""

    usable: dict[str, G] = {}
    # Why a file cannot be used. It still hides any other of its name, which may allow more.
    broken: dict[str, str] = {}

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(self.broken.values()))


class Reader:
    """Reads each file again only once it has changed."""

    def __init__(self, config: Configuration, workspace: Workspace) -> None:
        self.config = config
        self._workspace = workspace
        self._known: dict[Path, tuple[object, GuideFile]] = {}

    def collect(
        self,
        files: Iterable[tuple[GuideFolder, Path, str]],
        build: Callable[[GuideFile], tuple[str, G] | None],
    ) -> Found[G]:
        found: Found[G] = Found()
        for folder, path, name in files:
            try:
                built = build(self._read(path, folder.scope, as_name(name)))
            except UsageError as error:
                for each in {name, _name_within(path) or name}:
                    found.usable.pop(as_name(each).lower(), None)
                    found.broken[as_name(each).lower()] = well_formed(f"{error} It is not loaded.")
                continue
            if built is not None:
                found.usable[built[0].lower()] = built[1]
        return found

    def _read(self, path: Path, scope: Scope, name: str) -> GuideFile:
        if scope == "built-in":
            return built_in(path, name)
        try:
            status = path.stat()
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
        stamp = (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        if path not in self._known or self._known[path][0] != stamp:
            if scope == "project":
                self._require_within_reach(path)
            self._known[path] = (stamp, parsed(path, scope, name))
        return self._known[path][1]

    def _require_within_reach(self, path: Path) -> None:
        real = absolute(path)
        if rule := self._workspace.hidden_by(real):
            raise UsageError(f"{path} is hidden by {rule}.")
        if not self.config.trusted and not real.is_relative_to(self.config.paths.project):
            raise UsageError(f"{path} leads out of a project that is not trusted.")


@cache
def built_in(path: Path, name: str) -> GuideFile:
    """Read once for all the sessions and agents of a process."""
    return parsed(path, "built-in", name)


def parsed(path: Path, scope: Scope, name: str) -> GuideFile:
    text = userfiles.read_text(path) or ""
    document = frontmatter.parse(text, str(path))
    if len(document.body) > MAX_BODY_CHARACTERS:
        raise UsageError(f"{path} is over {MAX_BODY_CHARACTERS:,} characters.")
    header = frontmatter.header_of(text)
    fields = {_plain(key): value for key, value in document.fields.items()}
    opening = header if fields else "\n".join(text.split("\n")[:_LOOKED_AT_LINES])
    is_meant = bool(fields) or re.search(r"(?m)^\s*([-+—\u2013]{2,}|—)\s*$", opening)
    written = [_plain(found[1]) for found in re.finditer(_RESTRICTION, opening)]
    at_top_level = [_plain(each) for each in re.findall(r"(?m)^([\w-]+)\s*:", opening)]
    for key in written if is_meant else []:
        is_lost = key not in fields and (not fields or key in at_top_level)
        if is_lost or at_top_level.count(key) > 1:
            problem = "is not in front matter at the very top" if is_lost else "is given twice"
            raise UsageError(f"{path}: its {key} line {problem}.")
    return GuideFile(path, scope, name, Document(document.source, fields, document.body), header)


def _name_within(path: Path) -> str:
    try:
        found = re.search(r"(?im)^name:(.*)", userfiles.read_text(path) or "")
    except UsageError:
        return ""  # the cause has been noted
    return found[1] if found else ""


def as_name(written: str) -> str:
    """Something that can follow a slash."""
    return re.sub(r"[^\w:-]+", "-", well_formed(written)).strip("-")[:64]


def _plain(key: object) -> str:
    return re.sub(r"[\W_]", "", str(key).lower())
