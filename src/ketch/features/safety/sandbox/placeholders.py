"""Empty folders that hold a reserved name while a command runs, since a mount needs one."""

import errno
import fcntl
import os
import stat
from pathlib import Path

# The sticky bit tells them from a person's folders, also after a crash.
_MODE = 0o755 | stat.S_ISVTX
_ATTEMPTS = 100


class Placeholder:
    def __init__(self, path: Path, descriptor: int) -> None:
        self._path = path
        self._descriptor = descriptor

    @classmethod
    def hold(cls, path: Path) -> "Placeholder | None":
        """None if there is something real at the path, or nothing can be made there."""
        for _ in range(_ATTEMPTS):
            try:
                if not os.path.lexists(path):
                    path.mkdir(_MODE)
                if not path.is_dir() or not path.stat().st_mode & stat.S_ISVTX:
                    return None
                descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            except (FileExistsError, FileNotFoundError):
                if not path.parent.is_dir():
                    return None
                continue  # another command made or removed it just now
            except OSError as error:
                if error.errno in (errno.EACCES, errno.EROFS, errno.ENOTDIR):
                    return None
                raise
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            if os.fstat(descriptor).st_nlink:
                return cls(path, descriptor)
            os.close(descriptor)
        raise OSError(errno.EBUSY, "it keeps changing", str(path))

    def release(self) -> None:
        """The last holder removes it. Any sooner would end the other commands' mounts."""
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._path.rmdir()
        except OSError as error:
            if error.errno == errno.ENOTEMPTY:  # it has come into real use
                os.fchmod(self._descriptor, stat.S_IMODE(_MODE) & ~stat.S_ISVTX)
            elif error.errno not in (errno.EAGAIN, errno.ENOENT):
                raise
        finally:
            os.close(self._descriptor)
