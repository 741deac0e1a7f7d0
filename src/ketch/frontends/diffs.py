"""ketch's and git's unified diffs, in the parts that a front end draws."""

import re
from typing import Literal

import msgspec

Sign = Literal["+", "-", " "]
# Some programs strip the space from an empty line.
_SIGNS: dict[str, Sign] = {"+": "+", "-": "-", " ": " ", "": " "}
_HUNK = re.compile(r"@@ -(\d{1,12})(?:,(\d{1,12}))? \+(\d{1,12})(?:,(\d{1,12}))? @@")
_GIT_HEADING = "diff --git "
_NO_FILE = "/dev/null"
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_ESCAPED = {
    b"a": b"\a",
    b"b": b"\b",
    b"t": b"\t",
    b"n": b"\n",
    b"v": b"\v",
    b"f": b"\f",
    b"r": b"\r",
}


class File(msgspec.Struct):
    """What follows is about this one."""

    name: str


class Remark(msgspec.Struct, frozen=True):
    """Such as a change of mode, or that the diff was cut short."""

    text: str


class Line(msgspec.Struct):
    sign: Sign
    text: str
    # In the new text, unless it is removed.
    number: int
    has_newline: bool = True


class Hunk(msgspec.Struct):
    old_start: int
    old_count: int
    new_start: int
    new_count: int
    lines: list[Line] = []
    # How many lines of each text it has. It has fewer than its heading says if it was cut short.
    old_seen: int = 0
    new_seen: int = 0

    @property
    def is_whole(self) -> bool:
        return self.old_seen >= self.old_count and self.new_seen >= self.new_count

    def add(self, sign: Sign, text: str) -> None:
        number = self.old_start + self.old_seen if sign == "-" else self.new_start + self.new_seen
        self.lines.append(Line(sign, text, number))
        self.old_seen += sign != "+"
        self.new_seen += sign != "-"


Part = File | Hunk | Remark


def parse(diff: str) -> list[Part]:
    parser = _Parser()
    for row in diff.removesuffix("\n").split("\n"):
        parser.take(row)
    return parser.parts


def counts(diff: str) -> tuple[int, int]:
    """Lines added, and lines removed."""
    signs = [line.sign for part in parse(diff) if isinstance(part, Hunk) for line in part.lines]
    return signs.count("+"), signs.count("-")


class _Parser:
    def __init__(self) -> None:
        self.parts: list[Part] = []
        self._old_name = ""
        # git has a heading of its own, which alone names an empty file or a change of mode.
        self._git_file: File | None = None

    def take(self, row: str) -> None:
        last = self.parts[-1] if self.parts else None
        # Counts say where a hunk ends, so that a removed `-- x` is not taken for a heading.
        if isinstance(last, Hunk) and not last.is_whole and row[:1] in _SIGNS:
            last.add(_SIGNS[row[:1]], row[1:])
        elif isinstance(last, Hunk) and last.lines and row.startswith("\\ "):
            last.lines[-1].has_newline = False
        elif found := _HUNK.match(row):
            old_start, old_count, new_start, new_count = map(int, found.groups("1"))
            self.parts.append(Hunk(old_start, old_count, new_start, new_count))
        elif row.startswith(_GIT_HEADING):
            self._git_file = File(_name_from_git(_second_name(row.removeprefix(_GIT_HEADING))))
            self.parts.append(self._git_file)
        elif row.startswith("--- "):
            self._old_name = row[4:]
        elif row.startswith("+++ "):
            self._name_file(self._old_name if row[4:] == _NO_FILE else row[4:])
        elif row and not row.startswith("index "):
            self.parts.append(Remark(row))

    def _name_file(self, written: str) -> None:
        if self._git_file is None:
            self.parts.append(File(written))
        else:
            self._git_file.name = _name_from_git(written)


def _second_name(names: str) -> str:
    """Of `a/one b/other`, in which either may have spaces."""
    start = max(names.rfind(" b/"), names.rfind(' "b/'))
    return names[start + 1 :]


def _name_from_git(written: str) -> str:
    """Without its a/ or b/. git quotes an unusual name, and puts a tab after one with spaces."""
    name = written.removesuffix("\t")
    if name.startswith('"'):
        name = _ESCAPE.sub(_unescaped, name[1:-1].encode(errors="replace")).decode(errors="replace")
    return re.sub(r"^[ab]/", "", name)


def _unescaped(escape: re.Match[bytes]) -> bytes:
    written = escape[1]
    return bytes([int(written, 8)]) if len(written) == 3 else _ESCAPED.get(written, written)
