"""The private folder with a socket for each running session. It all blocks."""

import os
import socket
import stat
import time
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from ketch.config.paths import Paths, make_private_folder
from ketch.errors import KetchError
from ketch.features.teams.backends.lanes import socket_address

NAMED_DIGITS = 16
# A socket refuses callers for a moment as it is made, too.
_STALE_SECONDS = 60


def listen(paths: Paths, session_id: str) -> tuple[socket.socket, Path]:
    """Only for the holder of the session's lease, as it takes the place of any earlier socket."""
    folder = _folder(paths)
    path = folder / f"{session_id[:NAMED_DIGITS]}{_suffix()}"
    listener = socket.socket(socket.AF_UNIX)
    try:
        make_private_folder(folder.parent)
        make_private_folder(folder)
        _require_private(folder)
        path.unlink(missing_ok=True)
        with socket_address(path) as address:
            listener.bind(address)
        path.chmod(0o600)
        listener.listen(128)
    except OSError as error:
        listener.close()
        raise KetchError(
            f"Cannot make a socket in {folder}: {error.strerror or error}. "
            "Set KETCH_STATE_DIR to a folder on a local disk."
        ) from error
    except KetchError:
        listener.close()
        raise
    return listener, path


def sockets(paths: Paths) -> list[Path]:
    """The oldest first. Some may be left by processes that were killed."""
    folder = _folder(paths)
    if not os.path.lexists(folder):
        return []
    _require_private(folder)
    made = {}
    for path in folder.glob("*.sock"):
        with suppress(FileNotFoundError):  # its session has just ended
            made[path] = path.lstat().st_mtime
    return sorted(made, key=made.__getitem__)


def id_in(path: Path) -> str:
    """The start of its session's id."""
    return path.name[:NAMED_DIGITS]


def connect(path: Path, seconds: float) -> socket.socket | None:
    """None if nothing listens there."""
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(seconds)
    try:
        with socket_address(path) as address:
            connection.connect(address)
    except (BlockingIOError, TimeoutError):
        return connection  # it has too many callers waiting, and this one will hear nothing
    except (FileNotFoundError, ConnectionError):
        connection.close()
        _sweep(path)
        return None
    return connection


def _sweep(path: Path) -> None:
    with suppress(OSError):  # it is gone already, or harmless where it is
        if path.name.endswith(_suffix()) and path.lstat().st_mtime < time.time() - _STALE_SECONDS:
            path.unlink()


def _folder(paths: Paths) -> Path:
    """The sandbox hides all of the state folder."""
    return paths.state / "run" / "sessions"


def _suffix() -> str:
    """Machines may share a home. Another's sockets refuse callers here, and must not be swept."""
    return f"-{crc32(os.fsencode(os.uname().nodename)):08x}.sock"


def _require_private(folder: Path) -> None:
    """Whoever can reach a socket can use its session, and whoever can place one gets terminals."""
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
        raise KetchError(
            f"{folder} is not a folder of your own. Remove it, or set KETCH_STATE_DIR."
        )
    if status.st_mode & 0o077:
        raise KetchError(f"Other users can open {folder}. Run `chmod 700` on it.")
