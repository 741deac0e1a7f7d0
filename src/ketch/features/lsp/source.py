"""A file's text as servers get it, and positions in it."""

import re
import stat
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import msgspec

from ketch.config.encoding import detect
from ketch.engine import lines
from ketch.engine.shortening import shortened
from ketch.errors import ToolError
from ketch.features.lsp.wire import Position
from ketch.text import counted, human_size

MAX_BYTES = 5_000_000
# How far from the given line a name is still looked for.
_NEARBY_LINES = 3
_QUOTED_WIDTH = 120
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Place(msgspec.Struct, frozen=True):
    """From zero, and in characters."""

    index: int
    offset: int


class Source:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def lines(self) -> list[str]:
        return lines.split(self.text)

    @cached_property
    def _numbers(self) -> list[int]:
        """To servers a stray carriage return ends a line. To Read it does not."""
        ending = "\n" if "\n" in self.text else "\r"
        return list(accumulate((line.endswith(ending) for line in self.lines), initial=1))

    def line(self, index: int) -> str:
        return lines.bare(self.lines[index]) if 0 <= index < len(self.lines) else ""

    def number_of(self, index: int) -> int:
        return self._numbers[index] if 0 <= index < len(self._numbers) else index + 1

    def position(self, place: Place, encoding: str) -> Position:
        codec, width = _UNITS.get(encoding, _UNITS["utf-16"])
        before = self.line(place.index)[: place.offset]
        return Position(place.index, len(before.encode(codec)) // width)

    def at_column(self, number: int, column: int) -> Place:
        index = self._index_of(number)
        line = self.line(index)
        if column > len(line) + 1:
            quoted = shortened(line, _QUOTED_WIDTH)
            raise ToolError(f"Line {number} has {counted(len(line), 'column')}: {quoted}")
        indent = len(line) - len(line.lstrip())
        return Place(index, max(column - 1, indent))

    def at_name(self, name: str, number: int | None, column: int | None = None) -> Place:
        """The name's nearest use. For `a.b`, the place is that of `b`."""
        if number is None:
            indexes = list(range(len(self.lines)))
        else:
            centre = self._index_of(number)
            nearby = range(centre - _NEARBY_LINES, centre + _NEARBY_LINES + 1)
            indexes = sorted(nearby, key=lambda index: abs(index - centre))
        patterns = _patterns_of(name)
        for index in indexes:
            for pattern in patterns:
                if offsets := [found.start(1) for found in pattern.finditer(self.line(index))]:
                    return Place(index, min(offsets, key=lambda at: abs(at + 1 - (column or 1))))
        if number is None:
            raise ToolError(f"{name} is not in that file.")
        line = shortened(self.line(self._index_of(number)), _QUOTED_WIDTH)
        raise ToolError(f"{name} is not on or near line {number}: {line}")

    def _index_of(self, number: int) -> int:
        last = self.number_of(len(self.lines) - 1) if self.lines else 0
        if number > last:
            raise ToolError(f"There is no line {number}. The file has {counted(last, 'line')}.")
        return self._numbers.index(number)


def last_word(name: str) -> str:
    words = re.findall(r"[\w$]+", name.partition("(")[0])
    return words[-1] if words else name


def _patterns_of(name: str) -> list[re.Pattern[str]]:
    """The name as it was given, and then its last word alone."""
    word = last_word(name)
    qualifier = name.partition("(")[0].rpartition(word)[0]
    starts = dict.fromkeys([re.escape(qualifier), ""])
    return [re.compile(rf"(?<!\w){start}({re.escape(word)})(?!\w)") for start in starts]


def load(path: Path, name: str) -> Source:
    """It blocks. The text has no BOM, whatever the file's encoding."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ToolError(f"{name} is not a regular file.")
        if status.st_size > MAX_BYTES:
            raise ToolError(f"{name} is over the {human_size(MAX_BYTES)} that servers are given.")
        data = path.read_bytes()
    except OSError as error:
        raise ToolError(f"Cannot read {name}: {error.strerror}.") from error
    encoding = detect(data)
    if encoding is None:
        raise ToolError(f"{name} is a binary file.")
    return Source(encoding.decode_for_reading(data))


def load_if_text(path: Path) -> Source | None:
    try:
        return load(path, path.name)
    except ToolError:
        return None
