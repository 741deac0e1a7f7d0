"""Sessions and their append-only entries. What an entry means is the engine's business."""

import asyncio
import logging
import os
import sqlite3
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

import msgspec

from ketch.errors import StorageError, UsageError
from ketch.store import lease
from ketch.store.database import Database
from ketch.store.schema import MIGRATIONS
from ketch.text import well_formed

log = logging.getLogger(__name__)
_SELECT = "SELECT id, project, title, parent_id, forked_from, created, updated FROM sessions"


def new_id() -> str:
    return os.urandom(16).hex()


class SessionRecord(msgspec.Struct, frozen=True):
    id: str
    project: str
    title: str = ""
    parent_id: str | None = None
    forked_from: str | None = None
    created: float = msgspec.field(default_factory=time.time)
    updated: float = msgspec.field(default_factory=time.time)


class StoredEntry(msgspec.Struct, frozen=True):
    id: str
    created: float
    body: str


class Ledger:
    def __init__(self, database: Database) -> None:
        self.database = database

    @classmethod
    @asynccontextmanager
    async def open(cls, path: Path | None) -> AsyncIterator["Ledger"]:
        database = await Database.open(path, MIGRATIONS)
        try:
            yield cls(database)
        finally:
            await database.close()

    @classmethod
    def open_existing(cls, path: Path) -> AbstractAsyncContextManager["Ledger"]:
        """For looking, which must create no file. A ledger that is not there is empty."""
        return cls.open(path if path.exists() else None)

    async def sessions(self, project: Path | None, limit: int = -1) -> list[SessionRecord]:
        """Top-level sessions, latest first: one project's, or all."""
        name = well_formed(str(project)) if project else None
        return await self._select(
            "parent_id IS NULL AND (? IS NULL OR project = ?) ORDER BY updated DESC LIMIT ?",
            (name, name, limit),
        )

    async def latest(self, project: Path) -> SessionRecord:
        found = await self.sessions(project, limit=1)
        if not found:
            raise UsageError(f"There is no session yet in {project}. Start one with a prompt.")
        return found[0]

    async def find(self, prefix: str) -> SessionRecord:
        prefix = well_formed(prefix).lower()
        found = await self._select("substr(id, 1, ?) = ? LIMIT 6", (len(prefix), prefix))
        if not found or not prefix:
            raise UsageError(f"No session id starts with {prefix!r}. See `ketch session list`.")
        if len(found) > 1:
            ids = ", ".join(record.id[:12] for record in found)
            raise UsageError(f"Several session ids start with {prefix!r}: {ids}.")
        return found[0]

    async def get(self, session_id: str) -> SessionRecord | None:
        return next(iter(await self._select("id = ?", (session_id,))), None)

    async def fork_sources(self, record: SessionRecord) -> list[str]:
        """The ids of the sessions that this one was copied from, nearest first."""
        sources = []
        found = [record]
        while found and found[0].forked_from:
            sources.append(found[0].forked_from)
            found = await self._select("id = ?", (found[0].forked_from,))
        return sources

    async def entries(self, session_id: str) -> list[StoredEntry]:
        query = "SELECT id, created, body FROM entries WHERE session_id = ? ORDER BY position"
        rows = await self.database.read(lambda db: db.execute(query, (session_id,)).fetchall())
        return [StoredEntry(*row) for row in rows]

    async def count_entries(self, session_id: str) -> int:
        query = "SELECT count(*) FROM entries WHERE session_id = ?"
        return await self.database.read(
            lambda db: int(db.execute(query, (session_id,)).fetchone()[0])
        )

    async def bodies(self, session_id: str, start: int, end: int) -> list[str]:
        """Of the entries in that range, counted from 0."""
        query = "SELECT body FROM entries WHERE session_id = ? ORDER BY position LIMIT ? OFFSET ?"
        values = (session_id, end - start, start)
        return await self.database.read(lambda db: [body for (body,) in db.execute(query, values)])

    async def fork(self, source: SessionRecord, project: Path) -> SessionRecord:
        copy = SessionRecord(
            new_id(), well_formed(str(project)), source.title, forked_from=source.id
        )

        def work(db: sqlite3.Connection) -> None:
            _save_session(db, copy)
            db.execute(
                "INSERT INTO entries (id, session_id, created, body) "
                "SELECT lower(hex(randomblob(16))), ?, created, body FROM entries "
                "WHERE session_id = ? ORDER BY position",
                (copy.id, source.id),
            )

        await self.database.write(work)
        return copy

    async def delete(self, session_id: str) -> list[str]:
        """With those of the agents that it started. Returns all their ids."""

        def work(db: sqlite3.Connection) -> list[str]:
            db.execute("PRAGMA secure_delete = ON")
            family = [session_id]
            for each in family:
                lease.require_free(db, each)
                children = db.execute("SELECT id FROM sessions WHERE parent_id = ?", (each,))
                family += [child for (child,) in children]
                db.execute("DELETE FROM leases WHERE session_id = ?", (each,))
                db.execute("DELETE FROM sessions WHERE id = ?", (each,))
            return family

        return await self.database.write(work)

    @asynccontextmanager
    async def writer(self, record: SessionRecord) -> AsyncIterator["SessionWriter"]:
        """Become the session's one writer. A new session is stored with its first entry."""
        token = new_id()
        await self.database.write(lambda db: lease.acquire(db, record.id, token))
        renewing = asyncio.create_task(self._keep_lease(record.id, token))
        try:
            yield SessionWriter(self.database, record, token)
        finally:
            renewing.cancel()
            try:
                await self.database.write(lambda db: lease.release(db, record.id, token))
            except StorageError as error:
                log.warning("The lease is left to expire: %s", error)

    async def _keep_lease(self, session_id: str, token: str) -> None:
        while True:
            await asyncio.sleep(lease.RENEW_SECONDS)
            try:
                await self.database.write(lambda db: lease.renew(db, session_id, token))
            except StorageError as error:
                # The next append meets the same error, and reports it.
                log.warning("Could not renew the lease: %s", error)

    async def _select(self, where: str, values: Sequence[object]) -> list[SessionRecord]:
        query = f"{_SELECT} WHERE {where}"
        rows = await self.database.read(lambda db: db.execute(query, values).fetchall())
        return [SessionRecord(*row) for row in rows]


class SessionWriter:
    def __init__(self, database: Database, record: SessionRecord, token: str) -> None:
        self._database = database
        self._token = token
        self.record = record
        # The id of the last entry that is on its way. What is sent after it builds on it.
        self._pending: str | None = None

    def append(self, bodies: Sequence[str], title: str = "") -> "asyncio.Future[None]":
        """Commit entries together. `title` names the session, unless it has a name.

        If they cannot be stored, nor are those that were sent before that was known.
        """
        now = time.time()
        record = msgspec.structs.replace(self.record, title=self.record.title or title, updated=now)
        self.record = record
        rows = [(new_id(), record.id, now, body) for body in bodies]
        before = self._pending

        def work(db: sqlite3.Connection) -> None:
            lease.renew(db, record.id, self._token)
            self._require_stored(db, before)
            _save_session(db, record)
            db.executemany(
                "INSERT INTO entries (id, session_id, created, body) VALUES (?, ?, ?, ?)", rows
            )

        committed = self._database.write(work)
        if rows:
            last = self._pending = rows[-1][0]
            committed.add_done_callback(lambda _: self._settled(last))
        return committed

    def _settled(self, entry_id: str) -> None:
        if self._pending == entry_id:
            self._pending = None

    def _require_stored(self, db: sqlite3.Connection, entry_id: str | None) -> None:
        query = "SELECT id FROM entries WHERE session_id = ? ORDER BY position DESC LIMIT 1"
        if entry_id and db.execute(query, (self.record.id,)).fetchall() != [(entry_id,)]:
            raise StorageError(
                f"Cannot write to {self._database.path}. "
                "Check that its disk is writable and not full."
            )


def _save_session(db: sqlite3.Connection, record: SessionRecord) -> None:
    db.execute(
        "INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?) "
        "ON CONFLICT (id) DO UPDATE SET title = excluded.title, updated = excluded.updated",
        msgspec.structs.astuple(record),
    )
