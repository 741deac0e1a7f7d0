"""Files' permissions, of which git keeps only whether each is a program. It blocks."""

import os
import stat
from collections.abc import Iterator

import msgspec

from ketch.config.safewrite import replace_content, write_lock
from ketch.features.checkpoints import contents
from ketch.features.checkpoints.shadow import Shadow, SnapshotError


class _Stored(msgspec.Struct):
    unusual: dict[bytes, int] = {}
    # git tells time in whole seconds, so it misses a chmod in the second of a file's last change.
    recent: dict[bytes, int] = {}


class Modes:
    def __init__(self, shadow: Shadow) -> None:
        self._shadow = shadow
        self._path = shadow.folder / "permissions"
        self._stored = _Stored()
        self._plain = self._program = 0

    def keep(self, indexed: dict[bytes, os.stat_result], began_ns: int) -> None:
        """`indexed` has the files that a snapshot has stored since it began."""
        self._plain = stat.S_IMODE((self._shadow.folder / "created").stat().st_mode)
        self._program = self._plain | (self._plain & 0o444) >> 2
        with write_lock(self._shadow.folder / "info" / "permissions"):
            old = self._load()
            self._stored = new = _Stored(dict(old.unusual))
            for name, status in (dict(self._recent_files(old)) | indexed).items():
                mode = stat.S_IMODE(status.st_mode)
                new.unusual.pop(name, None)
                if not stat.S_ISREG(status.st_mode):
                    continue
                if mode not in (self._plain, self._program):
                    new.unusual[name] = mode
                if status.st_ctime_ns // 10**9 >= began_ns // 10**9:
                    new.recent[name] = mode
            if new != old:
                replace_content(self._path, msgspec.msgpack.encode(new))

    def earlier(self, name: bytes, is_program: bool) -> int:
        return self._stored.unusual.get(name, self._program if is_program else self._plain)

    def changed_unseen(self) -> Iterator[tuple[bytes, int]]:
        """The files whose chmod git may have missed, each with its earlier mode."""
        for name, status in self._recent_files(self._stored):
            if stat.S_IMODE(status.st_mode) != self._stored.recent[name]:
                yield name, self._stored.recent[name]

    def _recent_files(self, stored: _Stored) -> Iterator[tuple[bytes, os.stat_result]]:
        for name in stored.recent:
            status = contents.status_of(f"{self._shadow.root}/{os.fsdecode(name)}")
            if status is not None and stat.S_ISREG(status.st_mode):
                yield name, status

    def _load(self) -> _Stored:
        try:
            return msgspec.msgpack.decode(self._path.read_bytes(), type=_Stored)
        except FileNotFoundError:
            return _Stored()
        except msgspec.DecodeError as error:
            raise SnapshotError("the store of earlier modes is damaged") from error
