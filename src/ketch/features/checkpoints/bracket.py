"""The looks before and after one call, and the checkpoint that they make. It all blocks."""

import logging
from collections.abc import Iterator, Sequence
from itertools import chain, takewhile
from pathlib import Path

from ketch.engine.entries import Checkpoint, FileChange
from ketch.features.checkpoints import contents, shadow
from ketch.features.checkpoints.baseline import Baseline, Difference, TooLargeError
from ketch.features.checkpoints.contents import FOLDER, MAX_FILE_BYTES, Blobs, Look
from ketch.features.checkpoints.shadow import SnapshotError

log = logging.getLogger(__name__)
# As much as Edit and Write take.
MAX_EDITED_BYTES = 50_000_000
_MAX_NAMED_PATHS = 200
_MAX_NAMED_BYTES = 20_000_000
_MAX_GAPS = 50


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
        self._is_aborted = False
        self.failure: Exception | None = None

    def open(self, is_first: bool) -> None:
        if self._baseline is not None:
            try:
                self._baseline.take(is_first)
            except (SnapshotError, OSError) as error:
                self._fail(error)
        held = 0
        for path in self._paths:
            if held < _MAX_NAMED_BYTES:
                self._before[path] = contents.look_at(path, self._max_bytes)
                held += len(self._before[path].data)
                missing = takewhile(lambda folder: not contents.status_of(folder), path.parents)
                self._before |= dict.fromkeys(missing, Look(None))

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
            for found in self._differences():
                is_settled = found.path in changes or found.path in gaps
                if not is_settled and not found.before.equals(found.after):
                    self._record(found, changes, gaps)
        except (SnapshotError, OSError) as error:
            self._fail(error)
        finally:
            self.release()
        listed = list(gaps.values())
        more = [f"{len(listed) - _MAX_GAPS} more files"] if len(listed) > _MAX_GAPS else []
        return Checkpoint(call_id, list(changes.values()), listed[:_MAX_GAPS] + more, is_command)

    def _differences(self) -> Iterator[Difference]:
        named = (
            Difference(path, before, contents.look_at(path, self._max_bytes))
            for path, before in self._before.items()
        )
        if self._baseline is None or self.failure is not None:
            return named
        rest = (each for each in self._baseline.differences() if each.path not in self._before)
        return chain(named, rest)

    def _record(
        self, found: Difference, changes: dict[Path, FileChange], gaps: dict[Path, str]
    ) -> None:
        name = contents.stored_name(found.path, self._root)
        if obstacle := found.before.obstacle or found.after.obstacle:
            gaps[found.path] = f"{name}: {obstacle}"
            return
        self._blobs.put(found.before)
        self._blobs.put(found.after)
        changes[found.path] = FileChange(name, found.before.state, found.after.state)
        if found.before.state == FOLDER and self._root not in found.path.parents:
            gaps[found.path] = f"{name}: what it held is outside the project"

    def _fail(self, error: Exception) -> None:
        self.failure = error
        self.release()
        if self._baseline and not self._is_aborted and not isinstance(error, TooLargeError):
            try:
                shadow.discard(self._baseline.shadow.folder)  # in case the fault lies there
            except OSError as problem:
                log.warning("Could not discard the shadow folder: %s", problem)
