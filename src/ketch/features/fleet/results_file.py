"""A batch's results. The file only grows, and one run at a time holds it."""

import codecs
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ketch.config.paths import Paths, make_private_folder
from ketch.config.safewrite import replace_content, try_lock
from ketch.errors import KetchError, StorageError, UsageError
from ketch.features.fleet.jobs import JobResult, digest_of

_LINE_START = b'{"id":'
_BATCH_ID = re.compile(r"b[0-9a-f]{8}")


class ResultsFile:
    def __init__(self, path: Path, descriptor: int) -> None:
        self._path = path
        self._descriptor = descriptor
        self.batch = ""
        # By a task's key. A job that is run again gets another line, and the last one holds.
        self.latest: dict[str, JobResult] = {}

    @classmethod
    @contextmanager
    def open(cls, path: Path, paths: Paths) -> Iterator["ResultsFile"]:
        is_new = not path.exists()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666)
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}.") from error
        try:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise UsageError(f"{path} is not a regular file, which a second run must read.")
            if not try_lock(descriptor):
                raise KetchError(f"Another `ketch batch` is writing {path}. Wait for it to end.")
            results = cls(path, descriptor)
            results._load()
            results.batch = results._batch_id(paths, is_new)
            yield results
        finally:
            os.close(descriptor)

    def is_done(self, key: str) -> bool:
        return key in self.latest and self.latest[key].outcome == "done"

    def add(self, result: JobResult) -> None:
        """It blocks until the line is on the disk."""
        self._write(msgspec.json.encode(result) + b"\n")
        self.latest[str(result.id)] = result

    def _write(self, data: bytes) -> None:
        size = os.fstat(self._descriptor).st_size
        try:
            while data:
                data = data[os.write(self._descriptor, data) :]
            os.fsync(self._descriptor)
        except OSError as error:
            os.ftruncate(self._descriptor, size)
            raise StorageError(f"Cannot write {self._path}: {error.strerror}.") from error

    def _load(self) -> None:
        with os.fdopen(self._descriptor, "rb", closefd=False) as file:
            data = file.read()
        lines = data.removeprefix(codecs.BOM_UTF8).split(b"\n")
        is_torn = False
        for number, line in enumerate(lines, 1):
            is_torn = _is_torn(line)
            if line.strip() and not is_torn:
                self._take(line, number)
        if is_torn:
            os.ftruncate(self._descriptor, len(data) - len(lines[-1]))
        elif lines[-1]:
            self._write(b"\n")

    def _take(self, line: bytes, number: int) -> None:
        refusal = f"{self._path}, line {number}: that is no result of a batch. Name another --out."
        try:
            result = msgspec.json.decode(line, type=JobResult)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise UsageError(refusal) from error
        if not _BATCH_ID.fullmatch(result.batch):
            raise UsageError(refusal)
        self.latest[str(result.id)] = result
        self.batch = result.batch

    def _batch_id(self, paths: Paths, is_new: bool) -> str:
        """A note has it while no line does. Whoever deletes the file gets a new batch."""
        note = paths.state / "batches" / digest_of(bytes(self._path), bytes(paths.project))
        noted = note.read_text("ascii", "replace") if note.exists() and not is_new else ""
        batch = self.batch or (noted if _BATCH_ID.fullmatch(noted) else f"b{os.urandom(4).hex()}")
        make_private_folder(paths.state)
        make_private_folder(note.parent)
        replace_content(note, batch.encode())
        return batch


def _is_torn(line: bytes) -> bool:
    """The start of a result, as a crash leaves it. After a power cut there may be NULs."""
    start = line.rstrip(b"\0")[: len(_LINE_START)]
    if not line or not _LINE_START.startswith(start):
        return False
    try:
        msgspec.json.decode(line)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return True
    return False
