"""The whole project as it was before a command, and what differs after it. It all blocks."""

import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile

import msgspec

from ketch.features.checkpoints import births, contents, scanning
from ketch.features.checkpoints.contents import FOLDER, MAX_FILE_BYTES, Look
from ketch.features.checkpoints.modes import Modes
from ketch.features.checkpoints.scanning import Suspect
from ketch.features.checkpoints.shadow import Shadow, SnapshotError
from ketch.text import human_size

MAX_FILES = 500_000
MAX_TOTAL_BYTES = 4_000_000_000
# From this many files on, one pack is written much faster than a file for each.
_PACKED_FROM = 200
NOT_SEEN_BEFORE = Look(None, obstacle="it was ignored before, or came from elsewhere", stamp=(0,))


class TooLargeError(SnapshotError):
    """Trying again would take as long, and fail again."""


class Difference(msgspec.Struct, frozen=True):
    path: Path
    before: Look
    after: Look


class Baseline:
    def __init__(self, shadow: Shadow, left_out: Sequence[Path]) -> None:
        self.shadow = shadow
        self._left_out = left_out
        self._skipped: dict[bytes, Look] = {}
        self._modes = Modes(shadow)
        self._moment = 0
        self._inodes: set[int] | None = None

    def take(self, is_first: bool) -> None:
        self.shadow.open()
        if self._catch_up(is_first) >= _PACKED_FROM:
            # That took a while, and what the person saved meanwhile is not the command's work.
            self._catch_up(is_first=False)
        self._moment = births.now()

    def differences(self, new_folders: set[Path]) -> Iterator[Difference]:
        """`new_folders` are paths at which the caller knows that there was nothing."""
        suspects = scanning.scan(self.shadow, self._left_out)
        _require_within_limits(len(suspects), 0)
        yield from self._of_known([suspect for suspect in suspects if suspect.object_id])
        folders = dict.fromkeys(new_folders, True) | {self.shadow.root: False}
        size = 0
        for suspect in suspects:
            if not suspect.object_id and suspect.name not in self._skipped:
                for difference in self._arrival(self._path(suspect.name), folders):
                    size += len(difference.after.data)
                    _require_within_limits(0, size)
                    yield difference

    def held(self, status: os.stat_result) -> bool:
        """Whether the snapshot has this file, under any name."""
        if self._inodes is None:
            self._inodes = scanning.indexed_inodes(self.shadow)
        return status.st_ino & 0xFFFFFFFF in self._inodes

    def _catch_up(self, is_first: bool) -> int:
        """Bring the index up to date, and say how many files that stored."""
        shadow, began = self.shadow, births.now()
        suspects = scanning.scan(shadow, self._left_out)
        if is_first:
            suspects += scanning.tracked_though_ignored(shadow, self._left_out)
        stored, dropped = self._sort_out(suspects)
        if dropped:
            shadow.git("update-index", "--force-remove", "-z", "--stdin", names=dropped)
        if stored:
            packing = ["-c", "core.bigFileThreshold=1"] if len(stored) >= _PACKED_FROM else []
            update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            shadow.git(*packing, *update, names=list(stored))
        self._modes.keep(stored, began)
        if stored or dropped:
            shadow.publish()
        return len(stored)

    def _sort_out(self, suspects: list[Suspect]) -> tuple[dict[bytes, os.stat_result], list[bytes]]:
        """The files to store, and those to drop from the index."""
        _require_within_limits(len(suspects), 0)
        stored, dropped, size = {}, [], 0
        for suspect in suspects:
            path = f"{self.shadow.root}/{os.fsdecode(suspect.name)}"
            status = None if suspect.is_gone else contents.status_of(path)
            blocked = contents.obstacle_to(path, status, MAX_FILE_BYTES) if status else None
            self._skipped.pop(suspect.name, None)
            if status is not None and blocked is None:
                stored[suspect.name] = status
                size += status.st_size
                continue
            if status and blocked and not stat.S_ISDIR(status.st_mode):
                self._skipped[suspect.name] = blocked
            if suspect.object_id:
                dropped.append(suspect.name)
        _require_within_limits(0, size)
        return stored, dropped

    def _of_known(self, known: list[Suspect]) -> Iterator[Difference]:
        seen = {self.shadow.root}
        for suspect, before in zip(known, self._indexed(known), strict=True):
            path = self._path(suspect.name)
            yield Difference(path, before, contents.look_at(path))
            while suspect.is_gone and (path := path.parent) not in seen:
                seen.add(path)
                yield Difference(path, Look(FOLDER), contents.look_at(path))
        for name, before in self._skipped.items():
            yield Difference(self._path(name), before, contents.look_at(self._path(name)))
        names = {suspect.name for suspect in known}
        for name, mode in self._modes.changed_unseen():
            if name not in names and (after := contents.look_at(self._path(name))).state:
                before = contents.of_content(after.data, is_link=False, mode=mode)
                yield Difference(self._path(name), before, after)

    def _arrival(self, path: Path, folders: dict[Path, bool]) -> Iterator[Difference]:
        """`folders` says, of those looked at so far, whether each is new."""
        status = contents.status_of(path)
        if status is None:
            return
        is_new = births.is_born_since(path, status, self._moment) or self.held(status)
        if not is_new and births.is_untouched_since(status, self._moment):
            return  # only the ignore files have changed, or its folder came from elsewhere
        yield Difference(path, Look(None) if is_new else NOT_SEEN_BEFORE, contents.look_at(path))
        for folder in reversed(path.parents):
            if folder not in folders and folder.parent in folders:
                folders[folder] = folders[folder.parent] or births.has_arrived(folder, self._moment)
                if folders[folder]:
                    yield Difference(folder, Look(None), Look(FOLDER))

    def _indexed(self, suspects: list[Suspect]) -> Iterator[Look]:
        """One at a time, so that memory stays flat."""
        if not suspects:
            return
        with TemporaryFile(dir=self.shadow.folder) as wanted:
            wanted.write(b"".join(suspect.object_id + b"\n" for suspect in suspects))
            wanted.seek(0)
            with self.shadow.start("cat-file", "--batch", stdin=wanted) as process:
                assert process.stdout is not None
                for suspect in suspects:
                    header = process.stdout.readline().split()
                    size = int(header[2]) if len(header) == 3 else -1
                    data = process.stdout.read(size + 1)
                    if size < 0 or len(data) != size + 1:
                        raise SnapshotError("the store of earlier contents is damaged")
                    mode = self._modes.earlier(suspect.name, suspect.git_mode == b"100755")
                    yield contents.of_content(data[:-1], suspect.git_mode == b"120000", mode)

    def _path(self, name: bytes) -> Path:
        return self.shadow.root / os.fsdecode(name)


def _require_within_limits(files: int, size: int) -> None:
    if files > MAX_FILES or size > MAX_TOTAL_BYTES:
        limits = f"{MAX_FILES:,} files or {human_size(MAX_TOTAL_BYTES)}"
        raise TooLargeError(f"it would take over {limits}; name the bulk in .gitignore")
