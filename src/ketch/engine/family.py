"""Every process that one command started.

The warden runs this file as a script, so it imports only the standard library.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

GRACE_SECONDS = 0.08
# A process may end while it is looked at, or belong to someone else.
_OUT_OF_SIGHT = (ProcessLookupError, FileNotFoundError, PermissionError)
_LATEST_ID = Path("/proc/sys/kernel/ns_last_pid")
# Ids are given out in order, and cannot come full circle this soon.
_UNWRAPPED_SECONDS = 0.25
_FEW_IDS = 100


class _Status(NamedTuple):
    pid: int
    program: bytes
    parent: int
    session: int


class Family:
    """The processes in a shell's session.

    Its process group is not enough: `timeout` and `set -m` put children in groups of their own.
    """

    def __init__(self, leader: int, started: float | None = None) -> None:
        """`started` is the monotonic time just before the leader was, if that is known."""
        self._leader = leader
        self._started = started
        self._is_gone = False

    def is_alive(self) -> bool:
        return self.send(0)

    def send(self, signal_number: int) -> bool:
        """Signal them all. False means that none is left."""
        # Once they are gone the id may be reused, so it is never signalled again.
        if not self._is_gone:
            reached = [_signal_group(group, signal_number) for group in self._groups()]
            self._is_gone = not any(reached)
        return not self._is_gone

    def has_more_than(self, program: bytes) -> bool:
        """Whether anything runs besides this program, in the session or as a child of it."""
        if not _has_proc():
            return self.is_alive()
        running = _running()
        members = {each.pid for each in running if each.session == self._leader}
        related = [each for each in running if each.pid in members or each.parent in members]
        return any(each.program != program for each in related)

    def _groups(self) -> set[int]:
        if not _has_proc():
            return {self._leader}
        groups = set()
        for pid in self._ids_since_start() or _all_ids():
            with suppress(*_OUT_OF_SIGHT):
                if os.getsid(pid) == self._leader and _status(pid):
                    groups.add(os.getpgid(pid))
        return groups

    def _ids_since_start(self) -> range | None:
        """After a quick command these are few, and a busy machine has thousands of others."""
        if self._started is None or time.monotonic() - self._started > _UNWRAPPED_SECONDS:
            return None
        try:
            latest = int(_LATEST_ID.read_bytes())
        except (OSError, ValueError):
            return None  # not every kernel tells
        return range(self._leader, latest + 1) if latest - self._leader < _FEW_IDS else None


def _all_ids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208


@cache
def _has_proc() -> bool:
    return sys.platform == "linux" and Path("/proc/self").exists()


def _running() -> list[_Status]:
    running = []
    for pid in _all_ids():
        with suppress(*_OUT_OF_SIGHT):
            if status := _status(pid):
                running.append(status)
    return running


def _status(pid: int) -> _Status | None:
    """None for a zombie, which stays for good in a container that has no init."""
    start, _, rest = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")
    fields = rest.split()
    state, threads = fields[0], int(fields[17])
    if state in (b"Z", b"X") and threads <= 1:
        return None
    return _Status(pid, start.partition(b"(")[2], int(fields[1]), int(fields[3]))


def _signal_group(group: int, signal_number: int) -> bool:
    try:
        os.killpg(group, signal_number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _end_all(families: list[Family]) -> None:
    for family in families:
        family.send(signal.SIGTERM)
    for _ in range(2):  # one may fork as it is killed
        time.sleep(GRACE_SECONDS)
        for family in families:
            family.send(signal.SIGKILL)


if __name__ == "__main__":
    _end_all([Family(int(leader)) for leader in sys.argv[1:]])
