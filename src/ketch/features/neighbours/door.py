"""A session's socket: it greets each caller, and takes a message or a terminal."""

import asyncio
import logging
import os
import socket
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Protocol

import msgspec

from ketch.errors import KetchError
from ketch.features.neighbours import folder, wire
from ketch.features.neighbours.activity import Activity
from ketch.features.neighbours.feature import Presence
from ketch.text import well_formed

log = logging.getLogger(__name__)
_REQUEST_SECONDS = 30
_PAUSE_SECONDS = 1


class Terminal(Protocol):
    """The front end's side of detaching and attaching."""

    @property
    def is_detached(self) -> bool: ...

    async def attach(self, caller: socket.socket, source: int, screen: int) -> None:
        """Move to the caller's terminal. It copies what it keeps of the three."""


class Door:
    def __init__(self, presence: Presence, listener: socket.socket, path: Path) -> None:
        self._presence = presence
        self._listener = listener
        self._path = path
        self._activity = Activity(presence.runtime, presence.first_seq)
        self._visits: set[asyncio.Task[None]] = set()
        listener.setblocking(False)
        self._accepting = asyncio.create_task(self._accept())

    @classmethod
    async def open(cls, presence: Presence) -> "Door":
        runtime = presence.runtime
        made = await asyncio.to_thread(folder.listen, runtime.config.paths, runtime.conversation.id)
        return cls(presence, *made)

    async def close(self) -> None:
        with suppress(OSError):  # a later caller sweeps it
            self._path.unlink()
        tasks = [self._accepting, *self._visits]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        self._listener.close()
        self._presence.stop_waking()

    async def _accept(self) -> None:
        while True:
            try:
                caller, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError as error:  # as when it has run out of descriptors
                log.warning("Could not take a call from another session: %s", error)
                await asyncio.sleep(_PAUSE_SECONDS)
                continue
            visit = asyncio.create_task(self._visit(caller))
            self._visits.add(visit)
            visit.add_done_callback(self._visits.discard)
            visit.add_done_callback(partial(_hang_up, caller))

    async def _visit(self, caller: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        descriptors: list[int] = []
        try:
            await loop.sock_sendall(caller, wire.line_of(await self._card()))
            async with asyncio.timeout(_REQUEST_SECONDS):
                line = await _read_request(caller, descriptors)
            if line:
                receipt = await self._answer(line, caller, descriptors)
                await loop.sock_sendall(caller, wire.line_of(receipt))
        except (OSError, KetchError) as error:
            log.debug("A call from another session broke off: %r", error)
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    async def _card(self) -> wire.Card:
        runtime, terminal = self._presence.runtime, self._presence.terminal
        summary = wire.Summary(
            id=runtime.conversation.id,
            state=await self._activity.state(),
            pid=os.getpid(),
            detached=terminal is not None and terminal.is_detached,
            attachable=terminal is not None,
            project=well_formed(str(runtime.workspace.root)),
            title=runtime.conversation.record.title,
            model=runtime.endpoint.name,
        )
        return wire.Card(summary, self._presence.hops, runtime.mode)

    async def _answer(
        self, line: bytes, caller: socket.socket, descriptors: list[int]
    ) -> wire.Receipt:
        try:
            request = msgspec.json.decode(line, type=wire.Request)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            why = f"The session cannot read the request ({error}). It may be another ketch version."
            return wire.Receipt(why, is_refusal=True)
        try:
            if isinstance(request, wire.Message):
                return wire.Receipt(await self._presence.letterbox().take(request))
            await self._attach(caller, descriptors)
        except KetchError as error:
            return wire.Receipt(well_formed(str(error)), is_refusal=True)
        return wire.Receipt()

    async def _attach(self, caller: socket.socket, descriptors: list[int]) -> None:
        terminal = self._presence.terminal
        if terminal is None:
            raise KetchError(
                f"Session {self._presence.runtime.conversation.id[:8]} has no terminal UI to "
                "attach to: it is a single run, or a server's. `ketch send` reaches it."
            )
        if len(descriptors) != 2 or not all(map(os.isatty, descriptors)):
            raise KetchError("Attaching takes a terminal.")
        await terminal.attach(caller, *descriptors)


def _hang_up(caller: socket.socket, _visit: object) -> None:
    """Also after a visit that was cancelled before it began."""
    caller.close()


async def _read_request(caller: socket.socket, descriptors: list[int]) -> bytes:
    """Empty if the caller only wanted the card. asyncio's streams would drop the descriptors."""
    line = b""
    while not line.endswith(b"\n") and len(line) < wire.MAX_LINE_BYTES:
        await _readable(caller)
        data, passed, _, _ = socket.recv_fds(caller, 65_536, 2)
        descriptors += passed
        if not data:
            return b""
        line += data
    return line


async def _readable(caller: socket.socket) -> None:
    loop, is_ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(caller, is_ready.set)
    try:
        await is_ready.wait()
    finally:
        loop.remove_reader(caller)
