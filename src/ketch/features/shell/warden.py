"""End a session's commands if ketch itself is killed, and so cannot."""

import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress

from ketch.features.shell import family

# Each line lists the shells that run. Its input ends when ketch does, however that comes about.
_SCRIPT = 'while read -r line; do shells=$line; done; [ -z "$shells" ] || exec "$@" $shells'


class Warden:
    """One idle `sh`, started with the first command. A command costs it two lines."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._process: subprocess.Popen[bytes] | None = None
        self._leaders: set[int] = set()

    def watch(self, leader: int) -> None:
        self._leaders.add(leader)
        with suppress(OSError):  # commands work without it
            self._process = self._process or self._start()
        self._tell()

    def forget(self, leader: int) -> None:
        """As soon as its family is gone, since the id may then be reused."""
        self._leaders.discard(leader)
        self._tell()

    def close(self) -> None:
        if self._process is not None:
            with self._process as process:
                process.kill()
            self._process = None

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "ketch-warden", sys.executable, "-IS", family.__file__],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=self._environ,
            start_new_session=True,  # out of reach of what kills ketch's group
        )

    def _tell(self) -> None:
        if self._process is not None and self._process.stdin is not None:
            line = " ".join(map(str, self._leaders))
            with suppress(BrokenPipeError):
                self._process.stdin.write(f"{line}\n".encode())
