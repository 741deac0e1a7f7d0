"""The looks before and after one call, and the checkpoint that they make. It all blocks."""

import logging
import os
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from ketch.engine.entries import Checkpoint, FileChange
from ketch.features.checkpoints import births, contents, shadow
from ketch.features.checkpoints.baseline import NOT_SEEN_BEFORE, Baseline, Difference, TooLargeError
from ketch.features.checkpoints.contents import FOLDER, MAX_FILE_BYTES, Blobs, Look
from ketch.features.checkpoints.shadow import SnapshotError

log = logging.getLogger(__name__)
# As much as Edit and Write take.
MAX_EDITED_BYTES = 50_000_000
_MAX_NAMED_PATHS = 200
_MAX_NAMED_BYTES = 20_000_000
_MAX_GAPS = 50
_ONLY_COPY = "it stays, as it may be all that is left of a file that cannot be put back"


class Bracket:
    def __init__(
        self, root: Path, blobs: Blobs, paths: Sequence[Path], baseline: Baseline | None
    ) -> None:
        """`paths` are looked at directly, ignored or not. A baseline covers the rest."""
        self._root = root
        self._blobs = blobs
        self._paths = paths[:_MAX_NAMED_PATHS]
        self._baseline = baseline
        self._max_bytes = MAX_FILE_BYTES if baseline else MAX_EDITED_BYTES
        self._before: dict[Path, Look] = {}
        self._inodes: set[int] = set()
        self._moment = 0
        self._has_lost_a_file = False
        self._is_aborted = False
        # Paths that the call names and that are not covered. Only their going is noticed.
        self.elsewhere: list[Path] = []
        self.failure: Exception | None = None

    def open(self, is_first: bool) -> None:
        if self._baseline is not None:
            try:
                self._baseline.take(is_first)
            except (SnapshotError, OSError) as error:
                self._fail(error)
        self._look_at_named()
        self.elsewhere = list(filter(os.path.lexists, self.elsewhere[:_MAX_NAMED_PATHS]))
        self._moment = births.now()

    def abort(self) -> None:
        self._is_aborted = True
        if self._baseline is not None:
            self._baseline.shadow.abort()

    def release(self) -> None:
        if self._baseline is not None:
            self._baseline.shadow.close()

    def close(self, call_id: str, is_command: bool) -> Checkpoint:
        changes: dict[Path, FileChange] = {}
        gaps: dict[Path, str] = {}
        try:
            for found in self._differences(is_command):
                is_settled = found.path in changes or found.path in gaps
                if not is_settled and not found.before.equals(found.after):
                    self._record(found, changes, gaps)
        except (SnapshotError, OSError) as error:
            self._fail(error)
            self._has_lost_a_file = True  # for all that is known
        finally:
            self.release()
        for path in self._only_copies(changes) if is_command else []:
            gaps[path] = f"{contents.plain_name(changes.pop(path).path)}: {_ONLY_COPY}"
        listed = list(gaps.values())
        more = [f"{len(listed) - _MAX_GAPS} more files"] if len(listed) > _MAX_GAPS else []
        return Checkpoint(call_id, list(changes.values()), listed[:_MAX_GAPS] + more, is_command)

    def _look_at_named(self) -> None:
        held = 0
        for path in self._paths:
            if held >= _MAX_NAMED_BYTES:
                return
            look = self._before[path] = contents.look_at(path, self._max_bytes)
            held += len(look.data)
            if look.state is not None and (status := contents.status_of(path)):
                self._inodes.add(status.st_ino)
            missing = takewhile(lambda folder: not os.path.lexists(folder), path.parents)
            self._before |= dict.fromkeys(missing, Look(None))

    def _differences(self, is_command: bool) -> Iterator[Difference]:
        for path, before in self._before.items():
            after = contents.look_at(path, self._max_bytes)
            is_new_file = before.equals(Look(None)) and after.state not in (None, FOLDER)
            is_stranger = is_command and is_new_file and self._came_from_elsewhere(path)
            yield Difference(path, NOT_SEEN_BEFORE if is_stranger else before, after)
        if self._baseline is not None and self.failure is None:
            absent = {path for path, look in self._before.items() if look.state != FOLDER}
            rest = self._baseline.differences(absent)
            yield from (each for each in rest if each.path not in self._before)

    def _came_from_elsewhere(self, path: Path) -> bool:
        """To delete such a file would not put it back there."""
        status = path.lstat()
        if status.st_ino in self._inodes or births.is_born_since(path, status, self._moment):
            return False
        return self._baseline is None or self.failure is not None or not self._baseline.held(status)

    def _record(
        self, found: Difference, changes: dict[Path, FileChange], gaps: dict[Path, str]
    ) -> None:
        name = contents.stored_name(found.path, self._root)
        if obstacle := found.before.obstacle or found.after.obstacle:
            gaps[found.path] = f"{contents.plain_name(name)}: {obstacle}"
            self._has_lost_a_file |= found.before.is_huge and found.after.equals(Look(None))
            return
        self._blobs.put(found.before)
        self._blobs.put(found.after)
        changes[found.path] = FileChange(name, found.before.state, found.after.state)
        if found.before.state == FOLDER and self._root not in found.path.parents:
            gaps[found.path] = f"{contents.plain_name(name)}: what it held is outside the project"
            self.elsewhere.append(found.path)

    def _only_copies(self, changes: dict[Path, FileChange]) -> list[Path]:
        """New files that may hold what undo cannot put back, as after `gzip huge.log`."""
        has_taken_from_elsewhere = not all(map(os.path.lexists, self.elsewhere))
        if not (self._has_lost_a_file or has_taken_from_elsewhere):
            return []
        stored = {change.before.digest for change in changes.values() if change.before}
        new = [
            path
            for path, change in changes.items()
            if change.before is None and change.after and change.after.kind == "file"
            if change.after.digest not in stored
        ]
        if self._has_lost_a_file:
            return new
        # A move from another disk makes a new file, but with the old time.
        statuses = {path: contents.status_of(path) for path in new}
        return [p for p, status in statuses.items() if status and status.st_mtime_ns < self._moment]

    def _fail(self, error: Exception) -> None:
        self.failure = error
        self.release()
        if self._baseline and not self._is_aborted and not isinstance(error, TooLargeError):
            try:
                shadow.discard(self._baseline.shadow.folder)  # in case the fault lies there
            except OSError as problem:
                log.warning("Could not discard the shadow folder: %s", problem)
