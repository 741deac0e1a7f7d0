"""A process's way to the books: each change is one transaction, and rings whom it concerns."""

import asyncio
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ketch.config.paths import Paths
from ketch.errors import KetchError
from ketch.features.teams import bells
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.dispatch import dispatch
from ketch.store.database import Database

T = TypeVar("T")


def run_folder(paths: Paths) -> Path:
    """For the pipes and sockets of running agents. The sandbox hides it."""
    return paths.state / "run"


class Desk:
    def __init__(self, database: Database, paths: Paths, root: str, max_agents: int) -> None:
        self._database = database
        self._max_agents = max_agents
        self.root = root
        self.bell_folder = run_folder(paths) if database.path else None

    async def read(self, look: Callable[[Books], T]) -> T:
        def at_one_moment(db: sqlite3.Connection) -> T:
            db.execute("BEGIN")
            try:
                return look(self._books(db))
            finally:
                db.rollback()

        return await self._database.read(at_one_moment)

    async def change(self, work: Callable[[Books], T]) -> T:
        """If `work` refuses by raising KetchError, nothing changes. Cancelling does not undo it."""
        committing = asyncio.ensure_future(self._commit(work))
        committing.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(committing)

    def with_next_entry(self, work: Callable[[Books], object]) -> None:
        """For what belongs with a conversation's next entry, and gives nobody work."""

        def rider(db: sqlite3.Connection) -> None:
            books = self._books(db)
            work(books)
            books.save()

        self._database.add_to_next_write(rider)

    async def _commit(self, work: Callable[[Books], T]) -> T:
        def in_transaction(db: sqlite3.Connection) -> tuple[T, Books] | KetchError:
            # A refusal must not take along the rows that others have added to this write.
            db.execute("SAVEPOINT books")
            books = self._books(db)
            try:
                result = work(books)
            except KetchError as refusal:
                db.execute("ROLLBACK TO books")
                return refusal
            dispatch(books)
            books.save()
            return result, books

        outcome = await self._database.write(in_transaction)
        if isinstance(outcome, KetchError):
            raise outcome
        bells.ring_all(self.bell_folder, outcome[1].concerned)
        return outcome[0]

    def _books(self, db: sqlite3.Connection) -> Books:
        return Books(db, self.root, self._max_agents)
