"""Every process that one command started."""

import os
import sys
from contextlib import suppress
from pathlib import Path


class Family:
    """The processes in a shell's session.

    Its process group is not enough: `timeout` and `set -m` put children in groups of their own.
    """

    def __init__(self, leader: int) -> None:
        self._leader = leader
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

    def _groups(self) -> set[int]:
        if sys.platform != "linux" or not Path("/proc/self").exists():
            return {self._leader}
        groups = set()
        for name in os.listdir("/proc"):  # noqa: PTH208
            # A process may end while it is looked at, or belong to someone else.
            with suppress(ProcessLookupError, FileNotFoundError, PermissionError):
                if name.isdigit() and os.getsid(int(name)) == self._leader and _is_running(name):
                    groups.add(os.getpgid(int(name)))
        return groups


def _is_running(pid: str) -> bool:
    """False for a zombie, which stays for good in a container that has no init."""
    fields = Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()
    state, threads = fields[0], int(fields[17])
    return state != b"Z" or threads > 1


def _signal_group(group: int, signal_number: int) -> bool:
    try:
        os.killpg(group, signal_number)
    except (ProcessLookupError, PermissionError):
        return False
    return True
