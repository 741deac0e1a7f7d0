"""Put one path into a recorded state. It blocks."""

import errno
import os
import stat
from pathlib import Path

from ketch.config.safewrite import replace_content
from ketch.engine.entries import FileState
from ketch.features.checkpoints.contents import FOLDER, Look, status_of


def clear(path: Path, current: Look, wanted: FileState | None, splits_links: bool) -> None:
    """Remove what is in the way. A folder that still holds something stays."""
    if current.state == FOLDER:
        _remove_folder(path, must_go=wanted is not None)
    elif current.state is not None:
        is_rewritten = current.state.kind == "file" and wanted is not None and wanted.kind == "file"
        if not is_rewritten or (splits_links and path.lstat().st_nlink > 1):
            path.unlink()


def _remove_folder(path: Path, must_go: bool) -> None:
    if must_go:
        # Not every empty folder is on record, and one must not keep a file out of its place.
        for folder, _, _ in os.walk(path, topdown=False):
            Path(folder).rmdir()
    elif not any(path.iterdir()):
        path.rmdir()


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
