"""A process that starts one tmux server, and ends all that runs in it once its own input closes.

Its input closes when ketch stops the terminal, exits or is killed. It runs as a script, in the
terminal's private folder, and imports only the standard library.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

READY = "ready"
# A process may end while it is looked at, or belong to someone else.
_OUT_OF_SIGHT = (ProcessLookupError, FileNotFoundError, PermissionError)
_PR_SET_CHILD_SUBREAPER = 36
_START_SECONDS = 20
_GRACE_SECONDS = 0.5
_KILL_SECONDS = 3
_POLL_SECONDS = 0.01


class Process(NamedTuple):
    pid: int
    parent: int
    words: list[str]


def descendants(roots: list[int]) -> list[Process]:
    children: dict[int, list[Process]] = {}
    for process in _from_proc() if sys.platform == "linux" else _from_ps():
        children.setdefault(process.parent, []).append(process)
    found: list[Process] = []
    waiting = list(roots)
    while waiting:
        generation = children.pop(waiting.pop(), [])
        found += generation
        waiting += [process.pid for process in generation]
    return found


def _from_proc() -> list[Process]:
    running = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(*_OUT_OF_SIGHT):
            state, parent = (folder / "stat").read_bytes().rpartition(b")")[2].split()[:2]
            words = os.fsdecode((folder / "cmdline").read_bytes()).split("\0")
            if state != b"Z":
                running.append(Process(int(folder.name), int(parent), words))
    return running


def _from_ps() -> list[Process]:
    command = ["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "args="]
    listing = subprocess.run(command, capture_output=True, check=True).stdout
    rows = [os.fsdecode(line).split() for line in listing.splitlines()]
    return [Process(int(row[0]), int(row[1]), row[2:] or [""]) for row in rows]


def _adopt_orphans() -> None:
    """So that even a daemon stays among this process's descendants."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _programs(server: int | None) -> set[int]:
    # Elsewhere nothing is adopted, and the listing would count its own `ps`.
    root = os.getpid() if sys.platform == "linux" else server
    return {process.pid for process in descendants([root] if root else [])}


def _send(pids: set[int], signal_number: int) -> None:
    for pid in pids:
        with suppress(*_OUT_OF_SIGHT):
            os.kill(pid, signal_number)


def _end_all(server: int | None) -> None:
    """A hang-up comes first, as when a window closes, so that an editor can save its state."""
    _send(_programs(server) - {server}, signal.SIGHUP)
    began = time.monotonic()
    while (left := _programs(server) - {server}) and time.monotonic() < began + _KILL_SECONDS:
        if time.monotonic() > began + _GRACE_SECONDS:
            _send(left, signal.SIGKILL)
        time.sleep(_POLL_SECONDS)
    if server is not None and (sys.platform != "linux" or server in _programs(server)):
        _send({server}, signal.SIGKILL)


def _keep(command: list[str]) -> None:
    """`command` starts the server, and prints its process id."""
    folder, server = Path.cwd(), None
    _adopt_orphans()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    try:
        started = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, timeout=_START_SECONDS
        )
        if started.returncode == 0:
            server = int(started.stdout)
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # adopted processes leave no zombies
            print(READY, server, flush=True)
            sys.stdin.buffer.read()
    finally:
        _end_all(server)
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _keep(sys.argv[1:])
