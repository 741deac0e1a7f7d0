"""Replace a file's content without losing the file: its links, mode and owner, or its data."""

import errno
import fcntl
import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_LOCK_WAIT_SECONDS = 30


@contextmanager
def write_lock(path: Path) -> Iterator[None]:
    """Serialise read-modify-write on a resolved path, across threads and processes.

    The lock is on the folder: a rename replaces the file itself, and a lock file would litter.
    """
    folder = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while not try_lock(folder):
            if time.monotonic() > deadline:
                raise OSError(errno.EBUSY, "another program keeps its folder locked")
            time.sleep(0.005)
        yield
    finally:
        os.close(folder)


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        # Some network file systems have no locks, and files there must still be writable.
        if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EBADF):
            raise
    return True


def replace_content(path: Path, data: bytes, new_mode: int = 0o666) -> None:
    """Write `data` to a resolved path. If this raises, the old content is still there."""
    try:
        old = path.stat()
    except FileNotFoundError:
        _write_and_rename(path, data, new_mode, None)
        return
    # The mode is checked too, because root may write anything.
    if not old.st_mode & 0o222 or not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only")
    if old.st_nlink > 1:
        _write_in_place(path, data)
        return
    try:
        _write_and_rename(path, data, 0o600, old)
    except OSError as error:
        # Someone else's file, a read-only folder or a bind mount cannot be renamed over.
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EBUSY, errno.EXDEV):
            raise
        _write_in_place(path, data)


def _write_and_rename(path: Path, data: bytes, mode: int, old: os.stat_result | None) -> None:
    draft = path.with_name(f".ketch-{os.urandom(6).hex()}.tmp")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        _write_at(descriptor, data, 0)
        if old is not None:
            _copy_identity(path, old, descriptor)
        os.fsync(descriptor)
        draft.replace(path)
    finally:
        os.close(descriptor)
        draft.unlink(missing_ok=True)


def _copy_identity(path: Path, old: os.stat_result, descriptor: int) -> None:
    new = os.fstat(descriptor)
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        os.fchown(descriptor, old.st_uid, old.st_gid)
    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
    if sys.platform == "linux":
        try:
            for name in os.listxattr(path):  # access control lists live here
                os.setxattr(descriptor, name, os.getxattr(path, name))
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise


def _write_in_place(path: Path, data: bytes) -> None:
    before = path.read_bytes()
    descriptor = os.open(path, os.O_WRONLY)
    overwriting = False
    try:
        # Grow first: a full disk then fails before any old byte is touched.
        _write_at(descriptor, data[len(before) :], len(before))
        overwriting = True
        _write_at(descriptor, data[: len(before)], 0)
        os.ftruncate(descriptor, len(data))
        os.fsync(descriptor)
    except OSError:
        os.ftruncate(descriptor, len(before))
        if overwriting:
            _write_at(descriptor, before, 0)
        raise
    finally:
        os.close(descriptor)


def _write_at(descriptor: int, data: bytes, offset: int) -> None:
    remaining = memoryview(data)
    while remaining:
        written = os.pwrite(descriptor, remaining, offset)
        remaining = remaining[written:]
        offset += written
