"""Find the byte ranges of a JSON file's values.

The text is held as Latin-1, so that the standard decoder's positions are those of bytes.
"""

import json
import os
import re
from collections.abc import Callable, Iterator
from typing import BinaryIO, NoReturn

from ketch.features.analysis.splitting.spans import Container, Span

_MAX_DEPTH = 100
_READ_BYTES = 1 << 18
# The names, the line and the index that go with each value.
_WRAPPING_BYTES = 56
_SPACE = re.compile(r"[ \t\r\n]*")
_STRING_PART = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)


def _refuse(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


decode_at = json.JSONDecoder(parse_int=len, parse_float=len, parse_constant=_refuse).raw_decode


class BadJsonError(Exception):
    def __init__(self, line: int, is_at_end: bool) -> None:
        self.line = line
        self.is_at_end = is_at_end


def below(pointer: str, key: str | int) -> str:
    return pointer + "/" + str(key).replace("~", "~0").replace("/", "~1")


def key_of(written: str) -> str:
    key: str = json.loads(written.encode("latin-1").decode("utf-8", "replace"))
    return key


class Walk:
    """Yields each value that fits `room`, and the children of each that does not.

    `opens` may ask for the children of one that fits, given its container and first character.
    """

    def __init__(
        self,
        stream: BinaryIO,
        size: int,
        room: int,
        opens: Callable[[Container, str], bool] | None = None,
    ) -> None:
        self._descriptor = stream.fileno()
        self._size = size
        self._room = room
        self._opens = opens
        self._text = ""
        self._offset = 0
        self._at = 0
        self._line = 1

    def values(self) -> Iterator[Span]:
        series = Container("", "series")
        while self._peek():
            yield from self._value(self._here(series, 0), "", 0)

    def _here(self, container: Container, index: int) -> Span:
        return Span(self._offset + self._at, 0, self._line, 0, 0, container, index)

    def _value(self, span: Span, pointer: str, depth: int) -> Iterator[Span]:
        assert span.container is not None
        first = self._peek()
        extra = _WRAPPING_BYTES + len(json.dumps(pointer))
        is_branch = first in ("[", "{")
        is_opened = is_branch and self._opens is not None and self._opens(span.container, first)
        end = None if is_opened else self._end_of_value()
        fits = end is not None and self._offset + end - span.start + extra <= self._room
        if is_branch and not fits and depth < _MAX_DEPTH:
            yield from self._children(pointer, first == "{", depth + 1)
            return
        if end is not None:
            self._move_to(end)
        elif first == '"':
            self._pass_long_string()
        else:
            raise self._fault()
        span.end, span.last_line = self._offset + self._at, self._line
        span.cost = span.end - span.start + extra
        yield span

    def _children(self, pointer: str, is_object: bool, depth: int) -> Iterator[Span]:
        container = Container(pointer, "object" if is_object else "array")
        closer = "}" if is_object else "]"
        self._at += 1
        index = 0
        while self._peek() != closer:
            if index:
                self._expect(",")
                self._peek()
            span = self._here(container, index)
            key = self._key() if is_object else index
            yield from self._value(span, below(pointer, key), depth)
            index += 1
        self._at += 1

    def _key(self) -> str:
        end = self._end_of_value() if self._peek() == '"' else None
        if end is None:
            raise self._fault()
        key = key_of(self._text[self._at : end])
        self._at = end
        self._expect(":")
        return key

    def _end_of_value(self) -> int | None:
        """None if it is faulty, or longer than what is held."""
        try:
            return decode_at(self._text, self._at)[1]
        except (ValueError, RecursionError):
            return None

    def _pass_long_string(self) -> None:
        start, opened_on = self._offset + self._at, self._line
        self._at += 1
        while True:
            self._pass(_STRING_PART)
            if self._text.startswith('"', self._at) or not self._fill():
                break
        is_long = self._offset + self._at - start > self._room
        is_closed = self._text.startswith('"', self._at)
        if not (is_long and is_closed):
            raise BadJsonError(opened_on, not is_closed)
        self._at += 1

    def _expect(self, mark: str) -> None:
        if self._peek() != mark:
            raise self._fault()
        self._at += 1

    def _fault(self) -> BadJsonError:
        return BadJsonError(self._line, not self._peek())

    def _peek(self) -> str:
        """The next character that is no space, with more than `room` held behind it."""
        self._pass(_SPACE)
        while len(self._text) - self._at <= self._room and self._fill():
            self._pass(_SPACE)
        return self._text[self._at : self._at + 1]

    def _pass(self, pattern: re.Pattern[str]) -> None:
        if found := pattern.match(self._text, self._at):
            self._move_to(found.end())

    def _move_to(self, at: int) -> None:
        self._line += self._text.count("\n", self._at, at)
        self._at = at

    def _fill(self) -> bool:
        end = self._offset + len(self._text)
        wanted = min(max(_READ_BYTES, self._room), self._size - end)
        data = os.pread(self._descriptor, wanted, end) if wanted else b""
        if data:
            self._text = self._text[self._at :] + data.decode("latin-1")
            self._offset, self._at = self._offset + self._at, 0
        return bool(data)
