"""A project's sessions, of which any number may be open."""

import asyncio
import logging
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, Literal

import msgspec
from starlette.exceptions import HTTPException

from ketch.config.layers import Configuration
from ketch.errors import KetchError
from ketch.features.sessions import removal
from ketch.frontends.server.hosting import STOPPING, Hosted
from ketch.store.ledger import Ledger, SessionRecord
from ketch.text import one_line, well_formed

log = logging.getLogger(__name__)
MAX_OPEN_SESSIONS = 500
IDLE_SECONDS = 60
# For how long a closed session's events can still be replayed.
REPLAY_SECONDS = 3600
_LISTED_SESSIONS = 1000


class Summary(msgspec.Struct, frozen=True):
    id: str
    title: str
    # Seconds since 1970.
    created: float
    updated: float
    state: Literal["idle", "working", "needs_answer"]


class Hub:
    def __init__(self, ledger: Ledger, config: Configuration, options: dict[str, Any]) -> None:
        self.ledger = ledger
        self.config = config
        # Session's arguments, from the command line.
        self.options = options
        self.hosted: dict[str, Hosted] = {}
        # Each is set when the list of sessions may have changed.
        self.listeners: set[asyncio.Event] = set()
        self._is_stopping = False

    @classmethod
    @asynccontextmanager
    async def running(cls, config: Configuration, options: dict[str, Any]) -> AsyncIterator["Hub"]:
        is_stored = config.settings.session_persist
        async with Ledger.open(config.paths.ledger if is_stored else None) as ledger:
            hub = cls(ledger, config, options)
            sweeping = asyncio.create_task(hub._keep_sweeping())
            try:
                yield hub
            finally:
                sweeping.cancel()
                await hub.stop()

    async def stop(self) -> None:
        """End every turn, command and stream."""
        self._is_stopping = True
        await asyncio.gather(*(each.stop() for each in self.hosted.values()))

    async def create(self, **changes: Any) -> Hosted:
        await self._require_room()
        hosted = Hosted(self.ledger, self.options | changes, self.announce_change)
        await hosted.open()
        self.hosted[hosted.id] = hosted
        return hosted

    async def find(self, session_id: str) -> Hosted:
        """It may be closed."""
        if session_id not in self.hosted:
            await self.record(session_id)
            options = self.options | {"resume": session_id, "model": None, "agent": None}
            self.hosted.setdefault(session_id, Hosted(self.ledger, options, self.announce_change))
        return self.hosted[session_id]

    async def opened(self, session_id: str) -> Hosted:
        hosted = await self.find(session_id)
        if not hosted.is_open:
            await self._require_room()
            await self.record(session_id)
        await hosted.open()
        return hosted

    async def record(self, session_id: str) -> SessionRecord:
        hosted = self.hosted.get(session_id)
        if hosted is not None and hosted.is_open:
            return hosted.session.runtime.conversation.record
        is_id = re.fullmatch(r"[0-9a-f]{32}", session_id)
        record = await self.ledger.get(session_id) if is_id else None
        project = well_formed(str(self.config.paths.project))
        if record is None or record.parent_id or record.project != project:
            raise HTTPException(404, f"This project has no session {one_line(session_id, 40)}.")
        return record

    async def listing(self, limit: int = _LISTED_SESSIONS) -> list[Summary]:
        records = await self.ledger.sessions(self.config.paths.project, limit)
        return [self.summary(record) for record in records]

    def summary(self, record: SessionRecord) -> Summary:
        hosted, facts = self.hosted.get(record.id), (record.title, record.created, record.updated)
        if hosted is not None and hosted.request is not None:
            return Summary(record.id, *facts, "needs_answer")
        return Summary(record.id, *facts, "working" if hosted and hosted.is_busy else "idle")

    async def delete(self, session_id: str) -> None:
        hosted = await self.find(session_id)
        await hosted.delete(partial(removal.delete, self.ledger, self.config.paths, session_id))
        self.hosted.pop(session_id, None)
        self.announce_change()

    async def fresh_config(self) -> Configuration:
        return await asyncio.to_thread(self.config.reloaded, os.environ)

    def announce_change(self) -> None:
        for listener in self.listeners:
            listener.set()

    async def sweep(self, idle_seconds: float) -> None:
        for session_id, hosted in list(self.hosted.items()):
            if not self.config.settings.session_persist:
                return  # nothing could open one again
            await hosted.close_if_idle(idle_seconds)
            if not hosted.is_open and hosted.is_unused_for(REPLAY_SECONDS):
                self.hosted.pop(session_id, None)

    async def _require_room(self) -> None:
        if self._is_stopping:
            raise HTTPException(503, STOPPING)
        if self._count_open() >= MAX_OPEN_SESSIONS:
            await self.sweep(idle_seconds=1)
        if self._count_open() >= MAX_OPEN_SESSIONS:
            raise HTTPException(429, f"{MAX_OPEN_SESSIONS} sessions are in use. Wait for one.")

    def _count_open(self) -> int:
        return sum(each.is_open for each in self.hosted.values())

    async def _keep_sweeping(self) -> None:
        while True:
            await asyncio.sleep(IDLE_SECONDS / 2)
            try:
                await self.sweep(IDLE_SECONDS)
            except KetchError as error:
                log.warning("Idle sessions were not closed: %s", error)
