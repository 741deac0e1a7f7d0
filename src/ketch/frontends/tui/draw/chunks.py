"""Cut streaming Markdown into pieces that are drawn alone, so that only the last changes."""

import re

import msgspec

_MARKER = r"(?:[-*+]|\d{1,9}[.)])\s+"
_LIST_ITEM = re.compile(rf" {{0,3}}{_MARKER}")
_FENCE = re.compile(rf"\s*(?:{_MARKER})?(`{{3,}}+(?!.*`)|~{{3,}})")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[\s|:-]+")
# From this many lines on, a chunk ends where the cut does not show.
_LONG_CODE = 30
_LONG_PROSE = 60
# From these sizes on, it ends anywhere.
_MOST_LINES = 150
_MOST_CHARACTERS = 16_000
_LONGEST_LINE = 3000


class Chunk(msgspec.Struct, frozen=True):
    text: str
    # A blank row parts it from the chunk before.
    is_apart: bool = False
    # It begins in the middle of a line.
    is_continued: bool = False


class _Fence(msgspec.Struct):
    mark: str
    opening: str
    indent: int
    # Its list item is in an earlier chunk, so its lines lose their indentation.
    is_cut: bool = False

    def is_closed_by(self, line: str) -> bool:
        bare = line.strip()
        is_mark = bare.startswith(self.mark) and not bare.strip(self.mark[0])
        return is_mark and _indent_of(line) < self.indent + 4

    def shown(self, line: str) -> str:
        return line[min(self.indent, _indent_of(line)) :] if self.is_cut else line


class Chunker:
    def __init__(self) -> None:
        self.settled: list[Chunk] = []
        self._lines: list[str] = []
        self._is_apart = self._is_continued = self._has_list = False
        self._unfinished = ""
        self._fence: _Fence | None = None
        self._table_heading: list[str] = []

    @property
    def last(self) -> Chunk:
        line = self._fence.shown(self._unfinished) if self._fence else self._unfinished
        return Chunk("\n".join([*self._lines, line]), self._is_apart, self._is_continued)

    def feed(self, text: str) -> None:
        *finished, unfinished = (self._unfinished + text).split("\n")
        for line in finished:
            self._add(self._shortened(line))
        self._unfinished = self._shortened(unfinished)

    def _shortened(self, line: str) -> str:
        """What is left of a very long line, once its start has been made chunks."""
        at = 0
        while len(line) - at > _LONGEST_LINE:
            limit = at + _LONGEST_LINE
            end = line.rfind(" ", limit - 200, limit) + 1 or limit
            self._add(line[at:end])
            self._table_heading = []
            self._cut(is_continued=True)
            at = end
        return line[at:]

    def _add(self, line: str) -> None:
        if self._fence:
            self._add_code(line, self._fence)
        else:
            self._add_prose(line)

    def _add_prose(self, line: str) -> None:
        if not line.strip():
            self._table_heading = []
            # More than one blank line draws as one.
            if self._lines and self._lines[-1]:
                self._lines.append("")
            return
        if "|" not in line:
            self._table_heading = []
        if self._lines and (self._starts_anew(line) or self._is_full()):
            self._cut(is_apart=not self._lines[-1] or bool(self._table_heading))
        if self._lines and "|" in self._lines[-1] and _TABLE_RULE.fullmatch(line):
            self._table_heading = self._table_heading or [self._lines[-1], line]
        self._lines.append(line)
        self._has_list |= _LIST_ITEM.match(line) is not None
        if opening := _FENCE.match(line):
            self._fence = _Fence(opening[1], line[opening.start(1) :], opening.start(1))

    def _starts_anew(self, line: str) -> bool:
        if line[0].isspace() or self._table_heading:
            return False
        if self._has_list and _LIST_ITEM.match(line):
            # A list is numbered and spaced as a whole.
            return len(self._lines) >= _LONG_PROSE
        return not self._lines[-1]

    def _add_code(self, line: str, fence: _Fence) -> None:
        if fence.is_closed_by(line):
            self._fence = None
        elif self._is_full() or (not fence.indent and self._is_at_pause_in_code()):
            fence.is_cut = True
            self._cut()
        self._lines.append(fence.shown(line))

    def _is_at_pause_in_code(self) -> bool:
        """A cut inside a long string or comment would turn the highlighting inside out."""
        if len(self._lines) < _LONG_CODE or self._lines[-1].strip():
            return False
        code = "\n".join(self._lines[1:])
        is_quoted = any(code.count(quote) % 2 for quote in ('"""', "'''", "`"))
        return not is_quoted and code.rfind("/*") <= code.rfind("*/")

    def _is_full(self) -> bool:
        return len(self._lines) >= _MOST_LINES or sum(map(len, self._lines)) >= _MOST_CHARACTERS

    def _cut(self, is_apart: bool = False, is_continued: bool = False) -> None:
        text = "\n".join([*self._lines, ""])
        self.settled.append(Chunk(text, self._is_apart, self._is_continued))
        self._lines = [self._fence.opening] if self._fence else self._table_heading[:]
        self._is_apart, self._is_continued, self._has_list = is_apart, is_continued, False


def _indent_of(line: str) -> int:
    return len(line) - len(line.lstrip(" "))
