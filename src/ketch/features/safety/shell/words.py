"""Turn a syntax node into the arguments that bash would make of it."""

import glob
import re
from itertools import islice
from pathlib import Path

from tree_sitter import Node

from ketch.features.safety.shell.model import Word

MAX_EXPANSION = 2000
_MAX_EXPANDED_CHARACTERS = 1_000_000
_MAX_GLOB_STEPS = 32
_MAX_SEARCHED_FOLDERS = 20_000
_PLAIN = re.compile(r"[\w@%+=:,./^-]+")
_BRACES = re.compile(r"\{(?=[^{}]*?(?:,|\.\.))([^{}]*+)\}")
_WILDCARD = re.compile(r"[*?]|\A[^\[]*+\[[^\]]*+\]")
# Quoted characters are moved to a private plane while braces and globs are expanded.
_SPECIAL = "*?[]{},~."
_HIDE = str.maketrans({char: chr(0x10FF00 + ord(char)) for char in _SPECIAL})
_SHOW = str.maketrans({chr(0x10FF00 + ord(char)): char for char in _SPECIAL})
_SHOW_ESCAPED = str.maketrans({chr(0x10FF00 + ord(char)): glob.escape(char) for char in _SPECIAL})
_ANSI_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", re.DOTALL)
_ANSI_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "e": "\x1b", "\\": "\\", "'": "'", '"': '"'}

# The variables whose value is certain, as in one round of a loop over known words.
Bindings = dict[str, str]


class _UnknownError(Exception):
    pass


def source(node: Node) -> str:
    return (node.text or b"").decode("utf-8", "replace")


def expand(node: Node, cwds: set[Path], bindings: Bindings) -> list[Word]:
    text = source(node)
    if _PLAIN.fullmatch(text):
        return [Word(text)]
    if "\0" in text:
        return [Word(text, is_known=False)]
    try:
        patterns = _with_braces(_value(node, bindings))
        return [Word(path) for each in patterns for path in _globbed(each, cwds, bindings)]
    except _UnknownError:
        return [Word(text, is_known=False)]


def _value(node: Node, bindings: Bindings, is_quoted: bool = False) -> str:
    text = source(node)
    match node.type:
        case "word" | "number" if not node.named_children:
            if re.search(r"[ \t\n]", re.sub(r"(?s)\\.", "", text)):
                raise _UnknownError  # the grammar joins `] ]`, which bash takes for two words
            return re.sub(r"(?s)\\(.)", lambda escape: escape[1].translate(_HIDE), text)
        case "raw_string":
            return text[1:-1].translate(_HIDE)
        case "ansi_c_string":
            return _ANSI_ESCAPE.sub(_ansi_character, text[2:-1]).translate(_HIDE)
        case "string":
            return _string_value(node, bindings)
        case "concatenation" | "command_name":
            return "".join(_value(child, bindings) for child in node.children)
        case "simple_expansion" | "expansion" if text.strip("${}") in bindings:
            value = bindings[text.strip("${}")]
            if not is_quoted and re.search(r"[\s*?\[]|^$", value):
                raise _UnknownError  # bash would split or expand it again
            return value.translate(_HIDE)
    raise _UnknownError


def _string_value(node: Node, bindings: Bindings) -> str:
    """From the source between the expansions, since the tree leaves out line breaks."""
    raw = node.text or b""
    pieces, at = [], 1
    for child in node.named_children:
        if child.type != "string_content":
            # The tree may count blanks before a `$` as part of the expansion.
            start = child.start_byte - node.start_byte
            if source(child)[:1] != "$":
                raise _UnknownError
            pieces += [_in_quotes(raw[at:start]), _value(child, bindings, is_quoted=True)]
            at = child.end_byte - node.start_byte
    return "".join([*pieces, _in_quotes(raw[at:-1])])


def _in_quotes(raw: bytes) -> str:
    text = raw.decode("utf-8", "replace")
    if re.search(r"\$[\w{(\[@*#?$!-]|`", re.sub(r"(?s)\\.", "", text)):
        raise _UnknownError
    return re.sub(r'\\([$`"\\])', r"\1", text).translate(_HIDE)


def _ansi_character(escape: re.Match[str]) -> str:
    code = escape[1]
    if code in _ANSI_LETTERS:
        return _ANSI_LETTERS[code]
    if re.fullmatch(r"x.+|[0-7]+", code):
        number = int(code[1:], 16) if code[0] == "x" else int(code, 8)
        if 0 < number < 128:
            return chr(number)
    raise _UnknownError


def _bounded(values: list[str]) -> list[str]:
    if len(values) > MAX_EXPANSION:
        raise _UnknownError
    return values


def _with_braces(pattern: str) -> list[str]:
    done, waiting = [], [pattern]
    room = _MAX_EXPANDED_CHARACTERS
    while waiting:
        text = waiting.pop()
        braces = _BRACES.search(text)
        if braces is None:
            if re.match(r"[^{]*+\{[^,]*+,[^}]*+\}", text):
                raise _UnknownError
            done.append(text)
        elif "," not in braces[1]:
            raise _UnknownError
        else:
            choices = braces[1].split(",")[::-1]
            room -= len(choices) * len(text)
            if room < 0:
                raise _UnknownError
            waiting += [text[: braces.start()] + each + text[braces.end() :] for each in choices]
        _bounded(done + waiting)
    return done


def _globbed(pattern: str, cwds: set[Path], bindings: Bindings) -> list[str]:
    if pattern.startswith("~"):
        if pattern[1:2] not in ("", "/") or "HOME" not in bindings:
            raise _UnknownError
        pattern = bindings["HOME"].translate(_HIDE) + pattern[1:]
    if not _WILDCARD.search(pattern):
        return [pattern.translate(_SHOW)]
    if re.search(r"\[[:^]|(^|/)\.[*?\[]", pattern):
        raise _UnknownError  # Python reads these otherwise, and `.*` may match `..`
    wanted = pattern.translate(_SHOW_ESCAPED)
    matches: set[str] = set()
    for cwd in cwds:
        _require_short_search(wanted, cwd)
        matches.update(islice(glob.iglob(wanted, root_dir=cwd), MAX_EXPANSION + 1))  # noqa: PTH207
    return _bounded(sorted(matches)) or [pattern.translate(_SHOW)]


def _require_short_search(pattern: str, cwd: Path) -> None:
    """A limit on matches does not stop `/*/*/*/*/*/x`, which reads the disk and finds nothing."""
    steps = pattern.split("/")
    if len(steps) > _MAX_GLOB_STEPS:
        raise _UnknownError
    for count in range(1, len(steps)):
        if _WILDCARD.search(steps[count - 1]):
            folders = glob.iglob("/".join(steps[:count]) + "/", root_dir=cwd)  # noqa: PTH207
            if next(islice(folders, _MAX_SEARCHED_FOLDERS, None), None):
                raise _UnknownError
