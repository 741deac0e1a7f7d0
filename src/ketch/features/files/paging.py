"""Read a range of lines from a file of any size, in flat memory."""

import io
import re
import threading
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ketch.config.encoding import Encoding
from ketch.features.files import textfile
from ketch.text import byte_length, first_bytes

MAX_LINE_CHARACTERS = 2000
_CHUNK_CHARACTERS = 1 << 18


class Page(msgspec.Struct):
    # The number of the first line, or of the line after the last if the file ends before it.
    first: int
    rows: list[str] = []
    reached_end: bool = False
    has_clipped_lines: bool = False


class LineReader:
    def __init__(self, stream: io.TextIOWrapper, stop: threading.Event) -> None:
        self._stream = stream
        self._stop = stop
        self._buffer = ""

    def _next_chunk(self) -> str:
        return "" if self._stop.is_set() else self._stream.read(_CHUNK_CHARACTERS)

    def skip(self, count: int) -> int:
        """Pass over lines, and return how many there were."""
        skipped = 0
        in_line = False
        while skipped < count and (chunk := self._next_chunk()):
            in_chunk = chunk.count("\n")
            if skipped + in_chunk >= count:
                self._buffer = chunk.split("\n", count - skipped)[-1]
                return count
            skipped += in_chunk
            in_line = not chunk.endswith("\n")
        return skipped + in_line

    def lines(self) -> Iterator[tuple[str, int]]:
        """The start of each line, and the line's full length without its ending."""
        start, length = "", 0
        previous = ""  # a chunk may end between the halves of a CRLF
        while chunk := self._buffer or self._next_chunk():
            self._buffer = ""
            *complete, rest = chunk.split("\n")
            for piece in complete:
                length += len(piece) - (piece or previous).endswith("\r")
                yield (start + piece)[: min(length, MAX_LINE_CHARACTERS)], length
                start, length, previous = "", 0, ""
            previous = rest
            start, length = (start + rest)[:MAX_LINE_CHARACTERS], length + len(rest)
        if length:
            yield start, length


def read_page(
    path: Path,
    encoding: Encoding,
    wanted: range,
    max_bytes: int,
    stop: threading.Event,
    unsaved: bytes | None = None,
) -> Page:
    with textfile.opened(path, unsaved) as file:
        file.read(len(encoding.bom))
        sample = file.peek(4096)
        # A lone carriage return ends a line only in a file that has no other kind.
        newline = None if b"\r" in sample and b"\n" not in sample else ""
        with io.TextIOWrapper(file, encoding.codec, "replace", newline) as stream:
            reader = LineReader(stream, stop)
            page = Page(first=reader.skip(wanted.start - 1) + 1)
            _fill(page, reader, len(wanted), max_bytes)
            return page


def _without_cut_word(text: str) -> str:
    """The first part of a secret would not be recognised as one."""
    return re.sub(r"(?<=[^\w+/.-])[\w+/.-]{1,200}\Z", "", text)


def _fill(page: Page, reader: LineReader, max_lines: int, max_bytes: int) -> None:
    longest_row = max_bytes - 100
    for start, length in reader.lines():
        if len(page.rows) == max_lines:
            return
        shown = first_bytes(start, longest_row)
        is_clipped = length > len(shown)
        shown = _without_cut_word(shown) if is_clipped else shown
        clip_mark = f" [+{length - len(shown)} characters]" if is_clipped else ""
        row = f"{page.first + len(page.rows)}\t" + shown + clip_mark
        max_bytes -= byte_length(row) + 1
        if max_bytes < 0:
            return
        page.rows.append(row)
        page.has_clipped_lines |= is_clipped
    page.reached_end = True
