"""The latest changes that took something away or that nobody asked for, for undo. It blocks."""

import os
import time
from pathlib import Path

import msgspec

from ketch.config.paths import make_private_folder
from ketch.config.safewrite import replace_content
from ketch.engine.runtime import Lesson
from ketch.errors import UsageError
from ketch.features.memory import files
from ketch.features.memory.files import Change

KEPT = 50


class Record(msgspec.Struct, frozen=True):
    cause: str
    changes: list[Change]
    version: int = 1
    # The instincts that were learned with it.
    lessons: list[Lesson] = []


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, record: Record) -> None:
        make_private_folder(self._folder)
        path = self._folder / f"{time.time_ns():020}-{os.getpid()}.json"
        replace_content(path, msgspec.json.encode(record), 0o600)
        for old in self._paths()[KEPT:]:
            old.unlink(missing_ok=True)

    def undo(self, cause: str = "") -> tuple[Record, list[Change]]:
        """The latest, or the latest of that cause, and its changes that could not be taken back."""
        for path in self._paths():
            try:
                record = msgspec.json.decode(path.read_bytes(), type=Record)
            except msgspec.DecodeError as error:
                raise UsageError(f"{path} is damaged ({error}). Delete it.") from error
            if cause in ("", record.cause):
                kept = _take_back(record.changes)
                path.unlink()
                return record, kept
        raise UsageError("There is nothing to undo.")

    def _paths(self) -> list[Path]:
        return sorted(self._folder.glob("*.json"), reverse=True)


def _take_back(changes: list[Change]) -> list[Change]:
    """A file that has changed since stays as it is."""
    now = {change.path: files.content_of(Path(change.path)) for change in changes}
    kept = [each for each in changes if now[each.path] not in (each.before, each.after)]
    files.apply(
        [Change(each.path, each.after, each.before) for each in changes if each not in kept]
    )
    return kept
