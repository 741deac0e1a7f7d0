"""Whether a file was made after a given moment, by its birth time where the system keeps one."""

import os
import struct
import sys
import time
from functools import cache
from pathlib import Path
from typing import Any

_CLOCK_REALTIME_COARSE = 5
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME = -100, 0x100, 0x800
_STATX_BYTES, _BTIME_OFFSET = 256, 80
# File systems without birth times may also keep only whole seconds, or pairs of them.
_COARSEST_NS = 2_000_000_000


def now() -> int:
    """The time by the clock that stamps files, which on Linux lags by a few milliseconds."""
    if sys.platform == "linux":
        return time.clock_gettime_ns(_CLOCK_REALTIME_COARSE)
    return time.time_ns()


def is_born_since(path: Path, status: os.stat_result, moment: int) -> bool:
    born = _birth(path, status)
    return status.st_mtime_ns >= moment - _COARSEST_NS if born is None else born >= moment


def has_arrived(folder: Path, moment: int) -> bool:
    """Whether it was made or renamed. A rename stamps a folder without modifying it."""
    status = folder.lstat()
    was_renamed = status.st_ctime_ns >= moment and status.st_ctime_ns > status.st_mtime_ns
    return was_renamed or is_born_since(folder, status, moment)


def is_untouched_since(status: os.stat_result, moment: int) -> bool:
    has_fine_stamps = status.st_ctime_ns % 1_000_000_000 != 0
    return status.st_ctime_ns < moment - (0 if has_fine_stamps else _COARSEST_NS)


def _birth(path: Path, status: os.stat_result) -> int | None:
    if seconds := getattr(status, "st_birthtime", None):
        return int(seconds * 1e9)
    if _statx() is None:
        return None
    import ctypes

    result = ctypes.create_string_buffer(_STATX_BYTES)
    if _statx()(_AT_FDCWD, bytes(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, result) != 0:
        return None
    (known,) = struct.unpack_from("I", result)
    whole, nanoseconds = struct.unpack_from("qI", result, _BTIME_OFFSET)
    return whole * 1_000_000_000 + nanoseconds if known & _STATX_BTIME else None


@cache
def _statx() -> Any:
    import ctypes

    return getattr(ctypes.CDLL(None), "statx", None)
