"""A path's state on disk, and the store of the contents that checkpoints name."""

import errno
import hashlib
import os
import stat
import zlib
from pathlib import Path
from urllib.parse import unquote

import msgspec

from ketch.engine.entries import FileState
from ketch.text import human_size

MAX_FILE_BYTES = 10_000_000
FOLDER = FileState("folder")
_NOTHING_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)


class Look(msgspec.Struct, frozen=True):
    """What is at a path."""

    state: FileState | None
    data: bytes = b""
    # Why it cannot be stored. `stamp` then tells whether it has changed.
    obstacle: str = ""
    stamp: tuple[int, ...] = ()
    is_huge: bool = False

    def equals(self, other: "Look") -> bool:
        return (self.state, self.stamp) == (other.state, other.stamp)


def of_content(data: bytes, is_link: bool, mode: int) -> Look:
    digest = hashlib.sha256(data).hexdigest()[:32]
    return Look(FileState("link", digest) if is_link else FileState("file", digest, mode), data)


def status_of(path: Path | str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError as error:
        if error.errno not in _NOTHING_THERE:
            raise
        return None


def obstacle_to(path: Path | str, status: os.stat_result, max_bytes: int) -> Look | None:
    if stat.S_ISLNK(status.st_mode):
        return None
    if not stat.S_ISREG(status.st_mode):
        return Look(None, obstacle="it is no regular file", stamp=(status.st_ino,))
    stamp = (status.st_size, status.st_mtime_ns, status.st_ino)
    if status.st_size > max_bytes:
        return Look(None, obstacle=f"it is over {human_size(max_bytes)}", stamp=stamp, is_huge=True)
    if not os.access(path, os.R_OK):
        return Look(None, obstacle="it cannot be read", stamp=stamp)
    return None


def look_at(path: Path, max_bytes: int = MAX_FILE_BYTES) -> Look:
    """Behind a folder that has become a link there is nothing, whatever the link leads to."""
    try:
        status = status_of(path)
        if status is None or os.path.realpath(path.parent) != str(path.parent):
            return Look(None)
        if stat.S_ISDIR(status.st_mode):
            return Look(FOLDER)
        if blocked := obstacle_to(path, status, max_bytes):
            return blocked
        is_link = stat.S_ISLNK(status.st_mode)
        # Path.readlink would tidy the target.
        data = os.readlink(bytes(path)) if is_link else path.read_bytes()  # noqa: PTH115
    except OSError as error:
        return Look(None, obstacle=f"it cannot be read ({error.strerror})", stamp=(0,))
    return of_content(data, is_link, stat.S_IMODE(status.st_mode))


def stored_name(path: Path, root: Path) -> str:
    name = str(path.relative_to(root) if path.is_relative_to(root) else path).replace("%", "%25")
    if name.isascii():
        return name
    return "".join(f"%{ord(c) - 0xDC00:02X}" if "\udc80" <= c <= "\udcff" else c for c in name)


def plain_name(name: str) -> str:
    """A stored name, as people and programs are told it."""
    return unquote(name, errors="backslashreplace")


class Blobs:
    """One session's contents, a compressed file each. A fork also reads its sources'."""

    def __init__(self, checkpoints: Path, session_ids: list[str]) -> None:
        self._folders = [checkpoints / "contents" / each for each in session_ids]

    def put(self, look: Look) -> None:
        if look.state is None or not look.state.digest:
            return
        path = self._folders[0] / look.state.digest
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            path.touch()  # pruning goes by age
            return
        draft = path.with_suffix(f".{os.urandom(4).hex()}")
        try:
            draft.write_bytes(zlib.compress(look.data, 1))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def get(self, state: FileState | None) -> bytes | None:
        """None if it has been pruned, or is damaged."""
        if state is None or not state.digest:
            return b""
        for folder in self._folders:
            try:
                return zlib.decompress((folder / state.digest).read_bytes())
            except (FileNotFoundError, zlib.error):
                continue
        return None
