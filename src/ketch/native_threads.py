"""Keep Python from ending while a native library's thread is still inside it.

Such a thread wakes the event loop, and lets go of the interpreter to do so. If the program ends
before the thread has its next turn, Python kills it in a way that aborts the process.
"""

import atexit
import sys
import time
from functools import cache
from types import FrameType

_LONGEST_SECONDS = 2
_POLL_SECONDS = 0.001


@cache
def wait_for_them_at_exit() -> None:
    atexit.register(_wait)


def _wait() -> None:
    deadline = time.monotonic() + _LONGEST_SECONDS
    while any(map(_is_waking_a_loop, sys._current_frames().values())):
        if time.monotonic() > deadline:
            return
        time.sleep(_POLL_SECONDS)


def _is_waking_a_loop(frame: FrameType) -> bool:
    while frame.f_back is not None:
        frame = frame.f_back
    return frame.f_code.co_name == "call_soon_threadsafe"
