"""The line to the process that a shell waits for, which ends when it is told to.

A shell gives its prompt back when its child ends, and a session cannot move to another process in
mid-turn. So ketch forks before it has threads or children. It goes on in the child, and the parent
becomes a few lines of `sh`. After a detach, `ketch attach` takes that one's place.

ketch writes a line on it: an exit code, or SUSPEND. The other end acts once the line has closed.
"""

import _socket  # `socket` would take milliseconds before the first key is echoed
import os
from contextlib import suppress

SUSPEND = "suspend"
# From `ketch attach`, when its window has changed.
RESIZED = b"r"
_SHELL = "/bin/sh"
# A signal interrupts `read`. A line that closes with no code means that ketch was killed.
_WAITER = (
    'for s in HUP INT TERM; do trap "more=1; kill -s $s $1" $s; done; code=137; '
    'while more=; read -r line && code=$line || [ "$more" ]; do :; done; exit "$code"'
)


class Tether:
    def __init__(self, descriptor: int | None = None) -> None:
        # None while nobody waits.
        self.descriptor = descriptor

    @classmethod
    def split_off(cls) -> "Tether":
        """It returns only in the child."""
        own, other = (end.detach() for end in _socket.socketpair())
        if child := os.fork():
            os.dup2(other, 0)
            # tmux names a window after it. BusyBox must be called by its own name.
            is_busybox = "busybox" in os.path.realpath(_SHELL)
            name = "sh" if is_busybox else "ketch"
            os.execve(_SHELL, [name, "-c", _WAITER, "ketch", str(child)], {})
        os.close(other)
        return cls(own)

    def tell(self, word: int | str) -> None:
        if self.descriptor is not None:
            with suppress(OSError):  # it has gone already
                os.write(self.descriptor, f"{word}\n".encode())

    def cut(self, word: int | str) -> None:
        self.tell(word)
        if self.descriptor is not None:
            os.close(self.descriptor)
            self.descriptor = None
