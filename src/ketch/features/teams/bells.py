"""Tell a session that the books have changed, so that nobody polls.

A bell is a named pipe, which any process can ring. The ring says nothing: the ledger does.
"""

import asyncio
import errno
import logging
import os
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from pathlib import Path

from ketch.config.paths import make_private_folder
from ketch.engine.processes import wait_at_most

log = logging.getLogger(__name__)
# A process may be killed between its commit and its ring, with nobody there to notice.
_LOOK_AGAIN_SECONDS = 120
_SECONDS_WITHOUT_PIPE = 1
_in_this_process: dict[str, "Bell"] = {}


class Bell:
    def __init__(self, folder: Path | None, session: str) -> None:
        """Without a folder, only this process can ring it."""
        self._session = session
        self._path = folder / session if folder else None
        self._pipe: int | None = None
        self._listeners: set[asyncio.Event] = set()

    async def open(self) -> None:
        _in_this_process[self._session] = self
        if self._path is not None:
            self._pipe = await asyncio.to_thread(_make_pipe, self._path)
        if self._pipe is not None:
            asyncio.get_running_loop().add_reader(self._pipe, self._hear, self._pipe)

    def close(self) -> None:
        if _in_this_process.get(self._session) is self:
            del _in_this_process[self._session]
        if self._pipe is not None and self._path is not None:
            asyncio.get_running_loop().remove_reader(self._pipe)
            os.close(self._pipe)
            self._path.unlink(missing_ok=True)

    def ring(self) -> None:
        for listener in self._listeners:
            listener.set()

    async def rings(self) -> AsyncGenerator[bool]:
        """Once at the start, and again whenever it has rung since. False is a look on a timer."""
        has_rung = asyncio.Event()
        has_rung.set()
        is_deaf = self._path is not None and self._pipe is None
        seconds = _SECONDS_WITHOUT_PIPE if is_deaf else _LOOK_AGAIN_SECONDS
        self._listeners.add(has_rung)
        try:
            while True:
                is_news = has_rung.is_set() or is_deaf
                has_rung.clear()
                yield is_news
                await wait_at_most(has_rung, seconds)
        finally:
            self._listeners.discard(has_rung)

    def _hear(self, pipe: int) -> None:
        with suppress(BlockingIOError):
            os.read(pipe, 1 << 16)
        self.ring()


def ring_all(folder: Path | None, sessions: Iterable[str]) -> None:
    for session in sessions:
        if bell := _in_this_process.get(session):
            bell.ring()
        elif folder is not None:
            _ring_pipe(folder / session)


def _ring_pipe(path: Path) -> None:
    try:
        pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(pipe, b"!")
        finally:
            os.close(pipe)
    except OSError as error:
        # It is not running, or has yet to hear the earlier rings.
        if error.errno not in (errno.ENOENT, errno.ENXIO, errno.EPIPE, errno.EAGAIN):
            log.warning("Could not ring %s: %s", path, error)


def _make_pipe(path: Path) -> int | None:
    make_private_folder(path.parent)
    try:
        with suppress(FileExistsError):
            os.mkfifo(path, 0o600)
        # For writing too, or it would read as ended whenever a ringer lets go.
        return os.open(path, os.O_RDWR | os.O_NONBLOCK)
    except OSError as error:
        log.warning("%s cannot be a named pipe, so the ledger is polled: %s", path, error)
        return None
