"""Tool results that were too long to send, kept as files beside the ledger."""

import errno
import os
import stat
import time
from pathlib import Path

import msgspec

DAY_SECONDS = 86_400


class OutputStore(msgspec.Struct, frozen=True):
    folder: Path
    # A fork's history names the files of the sessions that it was copied from.
    inherited: list[Path] = []

    def new_path(self) -> Path:
        return self.folder / f"{os.urandom(4).hex()}.txt"

    def holds(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in (self.folder, *self.inherited))


class Pruned(msgspec.Struct):
    files: int = 0
    size: int = 0


def append_output(path: Path, data: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(data)


def prune(root: Path, days: int) -> Pruned:
    """Delete the stored outputs that are older than `days`."""
    pruned = Pruned()
    now = time.time()
    cutoff = now - min(days * DAY_SECONDS, now)
    for folder in root.glob("*"):
        # What a link points to is not ketch's to delete.
        if folder.is_dir() and not folder.is_symlink():
            try:
                _prune_folder(folder, cutoff, pruned)
            except OSError as error:
                # Another process may be pruning this folder, or writing to it.
                if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
                    raise
    return pruned


def _prune_folder(folder: Path, cutoff: float, pruned: Pruned) -> None:
    folder_is_old = folder.stat().st_mtime < cutoff
    for path in folder.iterdir():
        status = path.lstat()
        if status.st_mtime < cutoff and not stat.S_ISDIR(status.st_mode):
            path.unlink()
            pruned.files += 1
            pruned.size += status.st_size
    if folder_is_old and not any(folder.iterdir()):
        folder.rmdir()


def is_due(root: Path) -> bool:
    """True at most once a day, for a folder that exists."""
    stamp = root / ".pruned"
    if not root.is_dir() or (stamp.exists() and stamp.stat().st_mtime > time.time() - DAY_SECONDS):
        return False
    stamp.touch()
    return True


def prune_daily(root: Path, days: int) -> None:
    if is_due(root):
        prune(root, days)
