"""End the commands, servers and other programs that run if ketch is killed, and so cannot."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ketch.engine import family

# Each line lists the leaders that run. Its input ends when ketch does, however that comes about.
_SCRIPT = 'while read -r line; do leaders=$line; done; [ -z "$leaders" ] || exec "$@" $leaders'
# All that Python may need in order to start.
_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


class Warden:
    """One idle `sh` for all sessions, started with the first command. Each costs it two lines."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._leaders: set[int] = set()
        self._keepers = 0
        self._lock = threading.Lock()  # a library's user may run a loop on each thread

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Meanwhile it stays between one command and the next."""
        with self._changing():
            self._keepers += 1
        try:
            yield
        finally:
            with self._changing():
                self._keepers -= 1

    @contextmanager
    def watching(self, leader: int) -> Iterator[None]:
        self.watch(leader)
        try:
            yield
        finally:
            self.forget(leader)

    def watch(self, leader: int) -> None:
        with self._changing():
            self._leaders.add(leader)

    def forget(self, leader: int) -> None:
        """As soon as it is gone, since the id may then be reused."""
        with self._changing():
            self._leaders.discard(leader)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            yield
            if self._leaders and self._process is None:
                with suppress(OSError):  # commands work without it
                    self._process = _start()
            if self._process is None:
                return
            if self._leaders or self._keepers:
                _tell(self._process, self._leaders)
            else:
                with self._process as process:
                    process.kill()
                self._process = None


def _start() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        ["/bin/sh", "-c", _SCRIPT, "ketch-warden", sys.executable, "-IS", family.__file__],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={name: os.environ[name] for name in _VARIABLES if name in os.environ},
        start_new_session=True,  # out of reach of what kills ketch's group
    )


def _tell(process: "subprocess.Popen[bytes]", leaders: set[int]) -> None:
    assert process.stdin is not None
    with suppress(BrokenPipeError):
        process.stdin.write(" ".join(map(str, leaders)).encode() + b"\n")


WARDEN = Warden()
