"""Put one path into a recorded state. It blocks."""

import errno
import os
import stat
from pathlib import Path

from ketch.config.safewrite import replace_content
from ketch.engine.entries import FileState
from ketch.features.checkpoints.contents import FOLDER, Look, status_of


def clear(path: Path, current: Look, wanted: FileState | None) -> None:
    """Remove what is in the way. A folder that still holds something stays."""
    if current.state == FOLDER:
        try:
            path.rmdir()
        except OSError as error:
            if error.errno != errno.ENOTEMPTY or wanted is not None:
                raise
    elif current.state and not (current.state.kind == "file" and wanted and wanted.kind == "file"):
        path.unlink()


def create(path: Path, wanted: FileState, data: bytes) -> None:
    if os.path.realpath(path.parent) != str(path.parent):
        raise OSError(errno.ELOOP, "its folder has become a link")
    path.parent.mkdir(parents=True, exist_ok=True)
    if wanted.kind == "folder":
        path.mkdir(exist_ok=True)
    elif wanted.kind == "link":
        path.symlink_to(os.fsdecode(data))
    else:
        if (old := status_of(path)) and not old.st_mode & stat.S_IWUSR:
            path.chmod(old.st_mode | stat.S_IWUSR)
        replace_content(path, data, 0o600)
        if stat.S_IMODE(path.stat().st_mode) != wanted.mode:
            path.chmod(wanted.mode)
