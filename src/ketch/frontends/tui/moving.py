"""Let go of the terminal, and take another. The UI and its sessions go on all the while."""

import asyncio
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Protocol

from ketch.errors import KetchError
from ketch.frontends.tui.tether import Tether

TAKEN_OVER = "The session was attached in another terminal."
_STREAMS = (0, 1, 2)
_STALL_SECONDS = 2
_WRITING_THREADS = ("MainThread", "textual-output")


class Display(Protocol):
    @property
    def can_move(self) -> bool: ...

    async def end_loan(self) -> None:
        """End the editor, if one has the terminal."""

    def hide(self) -> None:
        """Restore the terminal, and use it no more."""

    def show(self) -> None:
        """Draw on the terminal that the standard streams now are."""

    def on_hangup(self) -> None: ...


class Mover:
    def __init__(self, display: Display, tether: Tether) -> None:
        self._display = display
        self._tether = tether
        self._moving = asyncio.Lock()
        self.is_detached = False
        # It is no longer a job of the shell that started it.
        self.has_left_home = False

    def watch(self) -> None:
        if (descriptor := self._tether.descriptor) is not None:
            asyncio.get_running_loop().add_reader(descriptor, self._hear, descriptor)

    async def detach(self, farewell: str, word: int | str = 0) -> None:
        async with self._moving:
            await self._let_go(farewell, word)

    async def attach(self, caller: socket.socket, source: int, screen: int) -> None:
        async with self._moving:
            if not self._display.can_move:
                raise KetchError("The session is just starting or ending. Try again.")
            await self._let_go(TAKEN_OVER, 0)
            for stream, descriptor in zip(_STREAMS, (source, screen, screen), strict=True):
                os.dup2(descriptor, stream)
            self._tether.descriptor = os.dup(caller.fileno())
            self.is_detached = False
            self.watch()
            self._display.show()

    async def _let_go(self, farewell: str, word: int | str) -> None:
        if self.is_detached:
            return
        await self._display.end_loan()
        with _giving_up_on_a_stall():
            self._display.hide()
            with suppress(OSError):  # the terminal is gone
                os.write(2, f"{farewell}\n".encode() if farewell else b"")
        _silence(_STREAMS)
        assert sys.__stdout__ is not None
        sys.__stdout__.flush()  # what a dead terminal has refused is not for the next one
        if not self.has_left_home:
            os.setsid()  # before the waiter ends, which may hang up on all that is left
        self.is_detached = self.has_left_home = True
        self._unwatch()
        self._tether.cut(word)

    def _unwatch(self) -> None:
        if self._tether.descriptor is not None:
            asyncio.get_running_loop().remove_reader(self._tether.descriptor)

    def _hear(self, descriptor: int) -> None:
        try:
            heard = os.read(descriptor, 4096)
        except BlockingIOError:
            return
        except OSError:
            heard = b""
        if heard:
            os.kill(0, signal.SIGWINCH)  # an editor needs it too
        elif self.has_left_home:
            self._unwatch()
            self._display.on_hangup()
        else:
            # The waiter passes on every other signal. To the shell, it was ketch that was killed.
            os.kill(os.getpid(), signal.SIGKILL)


@contextmanager
def _giving_up_on_a_stall() -> Iterator[None]:
    """Behind a connection that has dropped unnoticed, a write to the terminal never returns."""

    def give_up() -> None:
        _silence(_STREAMS[1:])
        for thread in threading.enumerate():
            if thread.ident and thread.name in _WRITING_THREADS:
                signal.pthread_kill(thread.ident, signal.SIGURG)  # it tries again, and succeeds

    signal.signal(signal.SIGURG, lambda _number, _frame: None)
    timer = threading.Timer(_STALL_SECONDS, give_up)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def _silence(streams: Sequence[int]) -> None:
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in streams:
        os.dup2(nothing, stream)
    os.close(nothing)
