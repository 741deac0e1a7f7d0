"""Tool results that were too long to send, kept as files beside the ledger."""

import os
import time
from pathlib import Path

import msgspec

_DAY_SECONDS = 86_400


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
    cutoff = time.time() - days * _DAY_SECONDS
    for folder in root.glob("*/"):
        try:
            folder_is_old = folder.stat().st_mtime < cutoff
            for path in folder.iterdir():
                status = path.lstat()
                if status.st_mtime < cutoff:
                    path.unlink()
                    pruned.files += 1
                    pruned.size += status.st_size
            if folder_is_old and not any(folder.iterdir()):
                folder.rmdir()
        except FileNotFoundError:
            continue  # another process is pruning this folder
    return pruned


def prune_daily(root: Path, days: int) -> None:
    stamp = root / ".pruned"
    if not root.is_dir():
        return
    if not stamp.exists() or stamp.stat().st_mtime < time.time() - _DAY_SECONDS:
        stamp.touch()
        prune(root, days)
