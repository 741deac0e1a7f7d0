"""The SQLite file: opening it safely, migrating it, and using it off the event loop."""

import asyncio
import errno
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeVar

from ketch.config.paths import make_private_folder
from ketch.errors import StorageError
from ketch.store.mounts import is_network_path

T = TypeVar("T")
Migration = Sequence[str]
Work = Callable[[sqlite3.Connection], object]
_BUSY_SECONDS = 30


class Database:
    """One connection on its own thread. Work runs in the order in which it was submitted."""

    _connection: sqlite3.Connection

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="ledger")
        self._versions: dict[str, int] = {}
        self._riders: list[Work] = []

    @classmethod
    async def open(cls, path: Path | None, migrations: Sequence[Migration]) -> "Database":
        """Open the file at `path`, or a database in memory for None."""
        database = cls(path)
        try:
            await database._submit(lambda: database._connect(migrations))
        except BaseException:
            database._thread.shutdown(wait=False)
            raise
        return database

    def read(self, work: Callable[[sqlite3.Connection], T]) -> "asyncio.Future[T]":
        return self._submit(lambda: work(self._connection))

    def write(self, work: Callable[[sqlite3.Connection], T]) -> "asyncio.Future[T]":
        """Run `work` as one transaction. It commits even if the caller is cancelled."""
        riders, self._riders = self._riders, []

        def in_transaction() -> T:
            with _transaction(self._connection):
                for rider in riders:
                    rider(self._connection)
                return work(self._connection)

        return asyncio.shield(self._submit(in_transaction))

    def add_to_next_write(self, work: Work) -> None:
        """For a row that belongs with the next entry: both are committed, or neither."""
        self._riders.append(work)

    async def migrate(self, owner: str, migrations: Sequence[Migration]) -> None:
        """Bring one owner's tables up to date. Each feature numbers its own migrations."""
        if self._versions.get(owner) != len(migrations):
            await self._submit(lambda: self._migrate(owner, migrations))

    async def close(self) -> None:
        await self._submit(self._connection.close)
        self._thread.shutdown(wait=False)

    def _submit(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        def explained() -> T:
            try:
                return work()
            except (sqlite3.Error, OSError) as error:
                raise StorageError(self._explain(error)) from error

        return asyncio.get_running_loop().run_in_executor(self._thread, explained)

    def _connect(self, migrations: Sequence[Migration]) -> None:
        if self.path is not None:
            make_private_folder(self.path.parent)
            if not self.path.exists():
                os.close(os.open(self.path, os.O_CREAT | os.O_RDONLY, 0o600))
        self._connection = sqlite3.connect(
            self.path or ":memory:", timeout=_BUSY_SECONDS, isolation_level=None
        )
        try:
            self._version("core", len(migrations))  # before anything is written
            self._connection.execute("PRAGMA foreign_keys = ON")
            if self.path is not None:
                self._choose_journal(self.path)
            self._migrate("core", migrations)
            self._versions = dict(self._connection.execute("SELECT * FROM migrations"))
        except BaseException:
            self._close_untouched()
            raise

    def _close_untouched(self) -> None:
        """The last writer to close folds a crashed process's log into the file. A reader cannot."""
        log = Path(f"{self.path}-wal")
        with ExitStack() as cleanup, closing(self._connection):
            if self.path is not None and log.exists() and log.stat().st_size:
                reader = sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True)
                cleanup.callback(reader.close)
                reader.execute("PRAGMA schema_version").fetchall()

    def _choose_journal(self, path: Path) -> None:
        # WAL needs shared memory, which machines that share a network folder do not have.
        mode = "delete" if is_network_path(path) else "wal"
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._connection.execute(f"PRAGMA journal_mode = {mode}")
                break
            except sqlite3.OperationalError as error:
                # SQLite does not apply its own busy timeout to this switch.
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        if mode == "wal":
            self._connection.execute("PRAGMA synchronous = NORMAL")

    def _version(self, owner: str, newest_known: int) -> int:
        run = self._connection.execute
        if not run("SELECT 1 FROM sqlite_master WHERE name = 'migrations'").fetchall():
            return 0
        rows = run("SELECT version FROM migrations WHERE owner = ?", (owner,)).fetchall()
        version: int = rows[0][0] if rows else 0
        if version > newest_known:
            raise StorageError(
                f"{self.path} was written by a newer ketch ({owner} schema {version}; this one "
                f"knows {newest_known}) and was left untouched. Upgrade ketch."
            )
        return version

    def _migrate(self, owner: str, migrations: Sequence[Migration]) -> None:
        if self._version(owner, len(migrations)) == len(migrations):
            return
        run = self._connection.execute
        with _transaction(self._connection):
            run("CREATE TABLE IF NOT EXISTS migrations (owner TEXT PRIMARY KEY, version INTEGER)")
            # Read again under the lock: another process may have got here first.
            for migration in migrations[self._version(owner, len(migrations)) :]:
                for statement in migration:
                    run(statement)
            run("INSERT OR REPLACE INTO migrations VALUES (?, ?)", (owner, len(migrations)))

    def _explain(self, error: sqlite3.Error | OSError) -> str:
        code = getattr(error, "sqlite_errorname", "")
        if code == "SQLITE_FULL" or getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT):
            return f"The disk that holds {self.path} is full. Free some space, or run `ketch gc`."
        if code == "SQLITE_BUSY":
            return f"Another program has kept {self.path} locked for {_BUSY_SECONDS} s. Close it."
        if code in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            return f"{self.path} is damaged ({error}). Move it aside to start a new ledger."
        return (
            f"Cannot use {self.path}: {error}. "
            "Check that its disk is writable and not full, or set KETCH_STATE_DIR."
        )


@contextmanager
def _transaction(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("BEGIN IMMEDIATE")
    try:
        yield
        connection.commit()
    except BaseException:
        connection.rollback()
        raise
