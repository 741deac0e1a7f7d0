"""The whole project as it was before a command, and what differs after it. It all blocks."""

import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile

import msgspec

from ketch.config.safewrite import replace_content, write_lock
from ketch.features.checkpoints import births, contents, scanning
from ketch.features.checkpoints.contents import FOLDER, MAX_FILE_BYTES, Look
from ketch.features.checkpoints.scanning import Suspect
from ketch.features.checkpoints.shadow import Shadow, SnapshotError
from ketch.text import human_size

MAX_FILES = 500_000
MAX_TOTAL_BYTES = 4_000_000_000
# From this many files on, one pack is written much faster than a file for each.
_PACKED_FROM = 200
_NOT_SEEN_BEFORE = Look(None, obstacle="it was an ignored file before", stamp=(0,))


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
        self._moment = 0
        self._inodes: set[int] | None = None

    def take(self, is_first: bool) -> None:
        shadow = self.shadow
        shadow.open()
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
            self._keep_modes(stored)
        if stored or dropped:
            shadow.publish()
        self._moment = births.now()

    def differences(self) -> Iterator[Difference]:
        suspects = scanning.scan(self.shadow, self._left_out)
        _require_within_limits(len(suspects), 0)
        known = [suspect for suspect in suspects if suspect.object_id]
        for suspect, before in zip(known, self._indexed(known), strict=True):
            path = self._path(suspect.name)
            yield Difference(path, before, contents.look_at(path))
        for name, before in self._skipped.items():
            yield Difference(self._path(name), before, contents.look_at(self._path(name)))
        folders: set[Path] = set()
        size = 0
        for suspect in suspects:
            if not suspect.object_id and suspect.name not in self._skipped:
                for difference in self._arrival(self._path(suspect.name), folders):
                    size += len(difference.after.data)
                    _require_within_limits(0, size)
                    yield difference

    def _sort_out(self, suspects: list[Suspect]) -> tuple[dict[bytes, int], list[bytes]]:
        """The files to store, with their modes, and those to drop from the index."""
        _require_within_limits(len(suspects), 0)
        stored, dropped, size = {}, [], 0
        for suspect in suspects:
            path = f"{self.shadow.root}/{os.fsdecode(suspect.name)}"
            status = None if suspect.is_gone else contents.status_of(path)
            blocked = contents.obstacle_to(path, status, MAX_FILE_BYTES) if status else None
            if status is not None and blocked is None:
                stored[suspect.name] = status.st_mode
                size += status.st_size
                continue
            if status and blocked and not stat.S_ISDIR(status.st_mode):
                self._skipped[suspect.name] = blocked
            if suspect.object_id:
                dropped.append(suspect.name)
        _require_within_limits(0, size)
        return stored, dropped

    def _arrival(self, path: Path, seen_folders: set[Path]) -> Iterator[Difference]:
        status = contents.status_of(path)
        if status is None:
            return
        is_new = births.is_born_since(path, status, self._moment) or self._was_moved(status)
        if not is_new and births.is_untouched_since(status, self._moment):
            return  # only the ignore files have changed
        yield Difference(path, Look(None) if is_new else _NOT_SEEN_BEFORE, contents.look_at(path))
        for folder in path.parents:
            if folder in seen_folders or self.shadow.root not in folder.parents:
                break
            seen_folders.add(folder)
            if births.is_born_since(folder, folder.lstat(), self._moment):
                yield Difference(folder, Look(None), Look(FOLDER))

    def _was_moved(self, status: os.stat_result) -> bool:
        if self._inodes is None:
            self._inodes = scanning.indexed_inodes(self.shadow)
        return status.st_ino & 0xFFFFFFFF in self._inodes

    def _indexed(self, suspects: list[Suspect]) -> Iterator[Look]:
        """One at a time, so that memory stays flat."""
        if not suspects:
            return
        modes, usual = self._unusual_modes(), self._usual_modes()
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
                    mode = modes.get(suspect.name, usual[suspect.git_mode == b"100755"])
                    yield contents.of_content(data[:-1], suspect.git_mode == b"120000", mode)

    def _usual_modes(self) -> tuple[int, int]:
        """Of a plain file and of a program. git keeps only which of the two a file is."""
        plain = stat.S_IMODE((self.shadow.folder / "created").stat().st_mode)
        return plain, plain | (plain & 0o444) >> 2

    def _unusual_modes(self) -> dict[bytes, int]:
        path = self.shadow.folder / "modes"
        try:
            return msgspec.msgpack.decode(path.read_bytes(), type=dict[bytes, int])
        except FileNotFoundError:
            return {}
        except msgspec.DecodeError as error:
            raise SnapshotError("the store of earlier modes is damaged") from error

    def _keep_modes(self, stored: dict[bytes, int]) -> None:
        usual = self._usual_modes()
        with write_lock(self.shadow.folder / "info" / "modes"):
            before = self._unusual_modes()
            fresh = {n: stat.S_IMODE(mode) for n, mode in stored.items() if stat.S_ISREG(mode)}
            now = {name: mode for name, mode in (before | fresh).items() if mode not in usual}
            if now != before:
                replace_content(self.shadow.folder / "modes", msgspec.msgpack.encode(now))

    def _path(self, name: bytes) -> Path:
        return self.shadow.root / os.fsdecode(name)


def _require_within_limits(files: int, size: int) -> None:
    if files > MAX_FILES or size > MAX_TOTAL_BYTES:
        limits = f"{MAX_FILES:,} files or {human_size(MAX_TOTAL_BYTES)}"
        raise TooLargeError(f"it would take over {limits}; name the bulk in .gitignore")
