"""Make a file ready to be read by byte ranges. It blocks."""

import codecs
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from ketch.config.encoding import Encoding, detect
from ketch.features.analysis import kinds
from ketch.features.analysis.kinds import Kind
from ketch.features.analysis.watch import Watch
from ketch.features.data.source import CHUNK_BYTES


class UnreadableError(Exception):
    """The message says why, without the file's name."""


class Input(msgspec.Struct, frozen=True):
    name: str
    # UTF-8 with line feeds: the file itself, or else a copy.
    path: Path
    # What a log gains after this is not read.
    size: int
    kind: Kind
    # Of the file itself.
    codec: str = "utf-8"


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    def without_waiting(name: str, flags: int) -> int:
        # Since it was allowed, it may have become a link to elsewhere, or a pipe.
        return os.open(name, flags | os.O_NONBLOCK | os.O_NOFOLLOW)

    try:
        with open(path, "rb", opener=without_waiting) as stream:
            if not stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
                raise UnreadableError("it is not a regular file")
            yield stream
    except OSError as error:
        raise UnreadableError(f"it cannot be read ({error.strerror})") from error


def prepare(name: str, path: Path, copy: Path, watch: Watch) -> Input:
    with opened(path) as stream:
        start = stream.read(CHUNK_BYTES)
        found = _encoding_of(start)
        head = found.decode_for_reading(start)
        line_end = "\r" if "\r" in head and "\n" not in head else "\n"
        foreign = found if found.bom or found.codec != "utf-8" else _later_encoding(stream, watch)
        size = os.fstat(stream.fileno()).st_size
        kind = kinds.kind_of(path, head.replace(line_end, "\n"))
        if foreign is None and line_end == "\n":
            return Input(name, path, size, kind)
        copy = copy.with_suffix(path.suffix)
        encoding = foreign or found
        _transcode(stream, encoding, line_end, copy, watch)
        return Input(name, copy, copy.stat().st_size, kind, encoding.codec)


def _encoding_of(start: bytes) -> Encoding:
    found = detect(start)
    if found is None and start.count(0) <= 1 + len(start) // 200:
        found = detect(start.replace(b"\0", b""))  # a stray NUL does not make a file binary
    if found is None:
        raise UnreadableError("it is binary")
    return found


def _later_encoding(stream: BinaryIO, watch: Watch) -> Encoding | None:
    """None if it is UTF-8 throughout."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    stream.seek(0)
    while chunk := stream.read(CHUNK_BYTES):
        watch.check_stop()
        try:
            decoder.decode(chunk)
        except UnicodeDecodeError:
            # The line break keeps the first bytes from being taken for a mark.
            return detect(b"\n" + chunk.replace(b"\0", b"")) or Encoding()
    return None


def _transcode(stream: BinaryIO, found: Encoding, line_end: str, copy: Path, watch: Watch) -> None:
    decoder = codecs.getincrementaldecoder(found.codec)("replace")
    stream.seek(len(found.bom))
    with copy.open("wb") as output:
        while chunk := stream.read(CHUNK_BYTES):
            watch.check_stop()
            output.write(decoder.decode(chunk).replace(line_end, "\n").encode("utf-8", "replace"))
