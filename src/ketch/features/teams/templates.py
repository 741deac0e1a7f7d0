"""Find, check and save team templates. It all blocks."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ketch.config import guide_folders, jsonc, userfiles
from ketch.config.guide_folders import GuideFolder, Scope
from ketch.config.jsonc import Node
from ketch.config.layers import Configuration
from ketch.config.paths import Paths, absolute
from ketch.config.safewrite import replace_content, write_lock
from ketch.errors import UsageError
from ketch.text import did_you_mean, one_line, printable, visible, well_formed

MAX_MEMBERS = 64
RESERVED_NAMES = ("team-lead", "user", "main", "ketch")
_KIND = "team-templates"
_BUILT_IN = Path(__file__).parent / "templates"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
_MAX_DESCRIPTION_CHARACTERS = 1024
_DEFAULT_ADVISOR = "advisor-sr"
_EXAMPLE_MEMBER = '{"name": "mid", "subagent_type": "backend-mid"}'


class Advisor(msgspec.Struct, frozen=True, omit_defaults=True):
    model: str | None = None
    subagent_type: str = _DEFAULT_ADVISOR
    # None is no limit.
    max_uses: int | None = None


class Member(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    subagent_type: str
    # None leaves it to the role.
    model: str | None = None
    advisor: Advisor | None = None


class Template(msgspec.Struct, frozen=True):
    name: str
    description: str
    members: list[Member]
    path: Path
    scope: Scope


class Found(msgspec.Struct):
    """By name in lower case."""

    usable: dict[str, Template] = {}
    # Why a file cannot be used. It still hides any earlier one of its name.
    broken: dict[str, str] = {}


class _Saved(msgspec.Struct):
    name: str
    description: str
    members: list[Member]


def require_name(name: str, what: str) -> str:
    """In lower case. `what` is a noun, such as "team" or "member"."""
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{_quoted(name)} cannot name a {what}. Use 1 to 40 ASCII letters, digits, - and _, "
            "and start with a letter or a digit."
        )
    if name.lower() in RESERVED_NAMES:
        raise UsageError(f"The name {name} is reserved. Give the {what} another.")
    return name.lower()


def find(config: Configuration) -> Found:
    folders = [GuideFolder(_BUILT_IN, "built-in")]
    folders += guide_folders.of_kind(_KIND, config.paths, config.bare)
    found = Found()
    for path, scope in _files_in(folders):
        key = printable(path.stem).lower()
        try:
            found.usable[key] = _load(config, path, scope)
        except UsageError as error:
            found.usable.pop(key, None)
            found.broken[key] = printable(str(error))
        else:
            found.broken.pop(key, None)
    return found


def named(config: Configuration, name: str) -> Template:
    found, key = find(config), name.strip().lower()
    if key in found.usable:
        return found.usable[key]
    if key in found.broken:
        raise UsageError(f"{found.broken[key]} Correct the file, or use another template.")
    hint = did_you_mean(key, found.usable)
    others = ", ".join(found.usable) or "none"
    raise UsageError(f"There is no team template {_quoted(name)}.{hint} There are: {others}.")


def path_for(paths: Paths, name: str) -> Path:
    return paths.home / _KIND / f"{require_name(name, 'template')}.json"


def save(paths: Paths, name: str, description: str, members: list[Member]) -> Path:
    """It replaces home's template of that name."""
    path = path_for(paths, name)
    saved = _Saved(path.stem, well_formed(description), members)
    data = msgspec.json.format(msgspec.json.encode(saved), indent=2) + b"\n"
    try:
        _Document(path, data.decode(), may_name_local=True).members()
    except UsageError as error:
        raise UsageError(f"Not saved, as it would not load. {error}") from error
    target = absolute(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with write_lock(target):
            replace_content(target, data)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error
    return path


def _files_in(folders: list[GuideFolder]) -> Iterator[tuple[Path, Scope]]:
    for folder in folders:
        try:
            paths = sorted(folder.path.iterdir())
        except OSError:
            yield folder.path, folder.scope  # reading it will fail, and name the cause
            continue
        for path in paths[: guide_folders.MAX_FILES]:
            if path.suffix.lower() == ".json" and not path.name.startswith("."):
                yield path, folder.scope


def _load(config: Configuration, path: Path, scope: Scope) -> Template:
    is_trusted = scope != "project" or config.trusted
    if not is_trusted and not absolute(path).is_relative_to(config.paths.project):
        raise UsageError(f"{path} leads out of a project that is not trusted.")
    if path.is_dir():
        raise UsageError(f"{path} cannot be listed, or is a folder where a file was expected.")
    try:
        name = require_name(path.stem, "template")
    except UsageError as error:
        raise UsageError(f"{path} needs another file name. {error}") from error
    text = userfiles.read_text(path)
    if text is None:
        raise UsageError(f"{path} is a link to nothing.")
    # A local model's name fetches and loads a file.
    document = _Document(path, text, may_name_local=is_trusted)
    return Template(name, document.description(), document.members(), path, scope)


class _Document:
    """A template's text. Each complaint names the line."""

    def __init__(self, path: Path, text: str, may_name_local: bool) -> None:
        self._path = path
        self._source = text
        self._may_name_local = may_name_local
        root = jsonc.parse(text, str(path))
        if root is None:
            raise UsageError(f"{path} is empty.")
        if not isinstance(root.value, dict):
            raise self._mistake(root, f'Expected an object: {{"members": [{_EXAMPLE_MEMBER}]}}.')
        self._root = root

    def description(self) -> str:
        return one_line(self._text(self._root, "description"), _MAX_DESCRIPTION_CHARACTERS)

    def members(self) -> list[Member]:
        listed = self._root.members.get("members")
        if listed is None or not isinstance(listed.value, list) or not listed.value:
            problem = f'It needs a list of members: "members": [{_EXAMPLE_MEMBER}].'
            raise self._mistake(listed or self._root, problem)
        if len(listed.value) > MAX_MEMBERS:
            problem = f"It has {len(listed.value)} members, and the most is {MAX_MEMBERS}."
            raise self._mistake(listed, problem)
        members: dict[str, Member] = {}
        for node in listed.members.values():
            member = self._member(node)
            if member.name in members:
                raise self._mistake(node.members["name"], f"Two members are named {member.name}.")
            members[member.name] = member
        return list(members.values())

    def _member(self, node: Node) -> Member:
        self._require_keys_of(Member, node)
        written = self._required_text(node, "name")
        try:
            name = require_name(written, "member")
        except UsageError as error:
            raise self._mistake(node.members["name"], str(error)) from error
        subagent_type = self._required_text(node, "subagent_type")
        return Member(name, subagent_type, self._model(node), self._advisor(node))

    def _advisor(self, member: Node) -> Advisor | None:
        node = member.members.get("advisor")
        if node is None or node.value is None:
            return None
        self._require_keys_of(Advisor, node)
        subagent_type = self._text(node, "subagent_type") or _DEFAULT_ADVISOR
        return Advisor(self._model(node), subagent_type, self._max_uses(node))

    def _max_uses(self, advisor: Node) -> int | None:
        node = advisor.members.get("max_uses")
        if node is None or node.value is None:
            return None
        if type(node.value) is not int or node.value < 0:
            raise self._mistake(node, "max_uses is a whole number from 1, or 0 for no limit.")
        return node.value or None

    def _model(self, parent: Node) -> str | None:
        model = self._text(parent, "model")
        is_withheld = model.lower().startswith("local/") and not self._may_name_local
        return None if model.lower() in ("", "inherit") or is_withheld else model

    def _require_keys_of(self, shape: type[Member | Advisor], node: Node) -> None:
        known, noun = shape.__struct_fields__, shape.__name__.lower()
        keys = ", ".join(known)
        if not isinstance(node.value, dict):
            raise self._mistake(node, f"Each {noun} is an object, with keys from: {keys}.")
        for key, value in node.members.items():
            if key not in known:
                hint = did_you_mean(key, known) or f" There are: {keys}."
                raise self._mistake(value, f"The {noun} has an unknown key {_quoted(key)}.{hint}")

    def _required_text(self, member: Node, key: str) -> str:
        text = self._text(member, key)
        if not text:
            raise self._mistake(member, f"The member needs a {key}, as in {_EXAMPLE_MEMBER}.")
        return text

    def _text(self, parent: Node, key: str) -> str:
        node = parent.members.get(key)
        if node is None or node.value is None:
            return ""
        if not isinstance(node.value, str):
            raise self._mistake(node, f"{key} is text, in double quotes.")
        return printable(node.value).strip()

    def _mistake(self, node: Node, problem: str) -> UsageError:
        line = jsonc.line_of(self._source, node.key_start or node.start)
        return UsageError(f"{self._path}, line {line}: {problem}")


def _quoted(text: str) -> str:
    return f'"{visible(text[:60])}"'
