"""A file's text, a chunk at a time."""

import codecs
import os
import re
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ketch.config.encoding import detect
from ketch.features.data import formats
from ketch.features.data.problems import Flaws, Position, RefusalError

CHUNK_BYTES = 256 * 1024
MAX_SECONDS = 900
_GUESSED_FROM_BYTES = 64 * 1024
_SPECIAL_FILES = {stat.S_IFDIR: "a folder", stat.S_IFIFO: "a pipe", stat.S_IFSOCK: "a socket"}


class StoppedError(Exception):
    """The call was cancelled, and nobody waits for its result."""


class Source:
    def __init__(self, stream: BinaryIO, encoding: str, stop: threading.Event) -> None:
        self._stream = stream
        self._stop = stop
        self._deadline = time.monotonic() + MAX_SECONDS
        self._opened = os.fstat(stream.fileno())
        self.size = self._opened.st_size
        self.flaws = Flaws()
        self._line = 1
        self._ended_in_return = False
        self.is_guessed = False
        self._at_end = False
        # None for as long as there has been only ASCII, which says nothing about the rest.
        self._decoder: codecs.IncrementalDecoder | None = None
        self._codec = "utf-8"
        self._choose_codec(encoding)
        self.head = self._read().lstrip("\ufeff")
        self.head_is_all = stream.tell() >= self.size

    @property
    def encoding(self) -> str:
        return f"{self._codec} (guessed)" if self.is_guessed else self._codec

    def has_changed(self) -> bool:
        now = os.fstat(self._stream.fileno())
        return (now.st_size, now.st_mtime_ns) != (self.size, self._opened.st_mtime_ns)

    def chunks(self) -> Iterator[str]:
        yield self.head
        while not self._at_end:
            yield self._read()

    def check_stop(self) -> None:
        if self._stop.is_set():
            raise StoppedError
        if time.monotonic() > self._deadline:
            reason = f"reading took over {MAX_SECONDS // 60} minutes. Split the file."
            raise RefusalError("timeout", reason, Position(self._line))

    def _choose_codec(self, asked: str) -> None:
        start = self._stream.read(8192)
        self._stream.seek(0)
        formats.refuse_foreign(start)
        found = detect(start)
        if found is None and start.count(0) <= 1 + len(start) // 200:
            found = detect(start.replace(b"\0", b""))  # a stray NUL does not make a file binary
        if asked:
            self._use(_text_codec(asked))
        elif found is not None and (found.bom or found.codec.startswith("utf-16")):
            self._use(found.codec)
        elif found is None:
            reason = "it is binary, not CSV or JSON. If it is text after all, pass encoding."
            raise RefusalError("unsupported_format", reason)

    def _use(self, codec: str) -> None:
        self._codec = codec
        self._decoder = codecs.getincrementaldecoder(codec)()

    def _guess_from(self, data: bytes) -> None:
        """From the first line that is not ASCII, however late it comes."""
        first = next(re.finditer(rb"[\x80-\xff]", data)).start()
        start = max(data.rfind(b"\n", 0, first), first - 200, 0)
        sample = data[start:][:_GUESSED_FROM_BYTES]
        missing = _GUESSED_FROM_BYTES - len(sample)
        sample += os.pread(self._stream.fileno(), missing, self._stream.tell())
        # The line break keeps the sample's first bytes from being taken for a mark or a signature.
        found = detect(b"\n" + sample.replace(b"\0", b""))
        self._use(found.codec if found else "utf-8")
        self.is_guessed = self._codec != "utf-8"

    def _read(self) -> str:
        self.check_stop()
        data = self._stream.read(CHUNK_BYTES)
        self._at_end = len(data) < CHUNK_BYTES
        if self._decoder is None and not data.isascii():
            self._guess_from(data)
        text = self._decode(self._decoder, data) if self._decoder else data.decode("ascii")
        self._notice("nul_byte", "\0", text)
        self._line += self._breaks_in(text)
        self._ended_in_return = text.endswith("\r")
        return text

    def _decode(self, decoder: codecs.IncrementalDecoder, data: bytes) -> str:
        state = decoder.getstate()
        decoder.errors = "strict"
        try:
            return decoder.decode(data, self._at_end)
        except UnicodeError:
            decoder.setstate(state)
        decoder.errors = "replace"
        try:
            text = decoder.decode(data, self._at_end)
        except UnicodeError as error:
            reason = f"it cannot be read as {self._codec} ({error})."
            raise RefusalError("bad_argument", reason, Position(self._line)) from error
        self._notice("bad_encoding", "\ufffd", text)
        return text

    def _notice(self, kind: str, character: str, text: str) -> None:
        if (at := text.find(character)) >= 0:
            line = self._line + self._breaks_in(text[:at])
            self.flaws[kind].add(Position(line), text.count(character))

    def _breaks_in(self, text: str) -> int:
        return line_breaks(text) - (self._ended_in_return and text.startswith("\n"))


def line_breaks(text: str) -> int:
    lone_returns = text.count("\r") - text.count("\r\n") if "\r" in text else 0
    return text.count("\n") + lone_returns


def _text_codec(name: str) -> str:
    try:
        "a".encode(name)  # refuses codecs that are not for text, such as zlib
        return codecs.lookup(name).name
    except (LookupError, ValueError) as error:
        reason = f"{name} is no known encoding. Use one such as utf-8, cp1252 or cp932."
        raise RefusalError("bad_argument", reason) from error


@contextmanager
def opened(path: Path, encoding: str, stop: threading.Event) -> Iterator[Source]:
    try:
        mode = path.stat().st_mode
        if not stat.S_ISREG(mode):
            kind = _SPECIAL_FILES.get(stat.S_IFMT(mode), "a device")
            raise RefusalError("not_a_file", f"{path} is {kind}.")
        with open(path, "rb", opener=_open_without_waiting) as stream:
            yield Source(stream, encoding, stop)
    except (FileNotFoundError, NotADirectoryError) as error:
        raise RefusalError("not_found", f"there is no file {path}.") from error
    except OSError as error:
        raise RefusalError("unreadable", f"{path}: {error.strerror}.") from error


def _open_without_waiting(path: str, flags: int) -> int:
    """A pipe may have taken the file's place since it was looked at."""
    return os.open(path, flags | os.O_NONBLOCK)
