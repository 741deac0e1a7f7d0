"""A run lasts as long as its file is locked, which the system ends however its process dies.

A lease would not do: it expires while a laptop sleeps, and the job would then overlap itself.
The file also takes what the process prints, which may say why it died.
"""

import fcntl
import os
from pathlib import Path
from typing import BinaryIO

from ketch.config.paths import Paths, make_private_folder
from ketch.text import one_line

_TAIL_BYTES = 1000


def path_of(paths: Paths, session_id: str) -> Path:
    return paths.state / "cron" / "runs" / session_id


def take(path: Path) -> BinaryIO:
    make_private_folder(path.parent)
    file = path.open("xb")
    try:
        fcntl.flock(file, fcntl.LOCK_EX)
    except OSError:
        file.close()
        path.unlink()
        raise
    return file


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            # Shared, so that those who only look do not take each other for the holder.
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
    return False


def last_words(path: Path) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            return one_line(file.read().decode(errors="replace").strip().rpartition("\n")[2])
    except FileNotFoundError:
        return ""
