"""The jobs and runs of one ledger, which any number of processes share."""

import asyncio
import errno
import os
import sqlite3
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec

from ketch.config.paths import Paths
from ketch.errors import UsageError
from ketch.features.cron import firing, locks, tables
from ketch.features.cron.firing import Claim
from ketch.features.cron.records import Job, Run
from ketch.features.teams.bells import Bell, ring_all
from ketch.store.database import Database
from ketch.store.ledger import new_id
from ketch.text import one_line, well_formed

MAX_JOBS = 200
_BELL_OPENING_SECONDS = 60
Clock = Callable[[], float]


class Listed(msgspec.Struct, frozen=True):
    job: Job
    last_run: Run | None


class Outlook(msgspec.Struct, frozen=True):
    jobs: list[Job]
    running: list[Run]
    # Something must be started, closed or planned again.
    has_work: bool


class Timetable:
    def __init__(self, database: Database, paths: Paths, clock: Clock) -> None:
        self.paths = paths
        self.clock = clock
        self._database = database
        self._bells = paths.state / "cron" / "bells"

    @classmethod
    async def open(cls, database: Database, paths: Paths, clock: Clock = time.time) -> "Timetable":
        await database.migrate(tables.OWNER, tables.MIGRATIONS)
        return cls(database, paths, clock)

    @asynccontextmanager
    async def bell(self) -> AsyncIterator[Bell]:
        """It rings when any process adds or removes a job, or ends a run."""
        bell = Bell(self._bells, f"cron-{new_id()}")
        try:
            await bell.open()
            yield bell
        finally:
            bell.close()

    async def add(self, job: Job) -> None:
        def work(db: sqlite3.Connection) -> None:
            if len(tables.jobs(db)) >= MAX_JOBS:
                raise UsageError(f"There are {MAX_JOBS} jobs, which is the limit. Remove one.")
            tables.save_job(db, job)

        await self._database.write(work)
        await self._ring()

    async def remove(self, job: Job) -> None:
        """A run that is under way stops. The earlier ones stay."""
        await self._database.write(lambda db: tables.delete_job(db, job.id))
        await self._ring()

    async def jobs(self, project: Path | None = None) -> list[Job]:
        jobs = await self._database.read(tables.jobs)
        return [job for job in jobs if project is None or job.project == str(project)]

    async def find(self, prefix: str, project: Path | None = None) -> Job:
        found = [job for job in await self.jobs(project) if job.id.startswith(prefix.lower())]
        shown = one_line(well_formed(prefix), 40)
        if not found or not prefix:
            where = " in this project" if project else ""
            raise UsageError(f"No job{where} has an id that starts with {shown!r}.")
        if len(found) > 1:
            ids = ", ".join(job.id for job in found)
            raise UsageError(f"Several job ids start with {shown!r}: {ids}.")
        return found[0]

    async def listing(self, project: Path | None = None) -> list[Listed]:
        await self._close_dead_runs()
        listed = []
        for job in await self.jobs(project):
            runs = await self._runs("job_id = ?", job.id, limit=1)
            listed.append(Listed(job, runs[0] if runs else None))
        return listed

    async def history(self, job_prefix: str, limit: int) -> list[Run]:
        await self._close_dead_runs()
        prefix = well_formed(job_prefix).lower()
        return await self._runs("substr(job_id, 1, ?) = ?", len(prefix), prefix, limit=limit)

    async def run_of(self, session_id: str) -> Run | None:
        return next(iter(await self._runs("session_id = ?", session_id)), None)

    async def news(self, project: Path, since: float) -> list[Run]:
        """A project's runs that ended after a moment, or of which nobody was told."""
        name = well_formed(str(project))
        where = "(project = ? AND ended > ?) OR (project = ? AND is_told = 0 AND ended NOT NULL)"
        return await self._runs(where, name, since, name)

    async def mark_told(self, runs: list[Run]) -> None:
        await self._database.write(lambda db: tables.mark_told(db, runs))

    async def outlook(self) -> Outlook:
        """It only reads, so that idle processes do not take turns at the write lock."""

        def work(db: sqlite3.Connection) -> Outlook:
            jobs, running = tables.jobs(db), tables.open_runs(db)
            now = self.clock()
            has_work = (
                bool(firing.startable(jobs, running, now))
                or any(firing.is_dead(self.paths, run) for run in running)
                or any(firing.is_ahead_of_clock(job, now) for job in jobs)
            )
            return Outlook(jobs, running, has_work)

        return await self._database.read(work)

    async def claim_next(self, due_by: float) -> Claim | None:
        # The clock is read under the write lock, so that no later firing can precede this one.
        return await self._database.write(
            lambda db: firing.claim_next(db, self.paths, self.clock(), due_by)
        )

    async def begin(self, run: Run, project: Path) -> None:
        """The project is looked for again, as its folder may since have joined a repository."""

        def work(db: sqlite3.Connection) -> None:
            tables.save_run(db, run)
            values = (well_formed(str(project)), run.session_id)
            db.execute("UPDATE sessions SET project = ? WHERE id = ?", values)

        await self._database.write(work)

    async def end(self, run: Run) -> None:
        ended = msgspec.structs.replace(run, ended=self.clock())
        await self._database.write(lambda db: tables.save_run(db, ended))
        path = locks.path_of(self.paths, run.session_id)
        await asyncio.to_thread(path.unlink, missing_ok=True)
        await self._ring()

    async def _runs(self, where: str, *values: object, limit: int = -1) -> list[Run]:
        return await self._database.read(lambda db: tables.runs(db, where, *values, limit=limit))

    async def _close_dead_runs(self) -> None:
        await self._database.write(lambda db: firing.close_dead_runs(db, self.paths, self.clock()))

    async def _ring(self) -> None:
        ring_all(self._bells, await asyncio.to_thread(_live_bells, self._bells))


def _live_bells(folder: Path) -> list[str]:
    """Those that killed processes have left behind are removed on the way."""
    names = []
    for path in folder.glob("cron-*"):
        with suppress(FileNotFoundError):  # its process has just ended
            try:
                os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
                names.append(path.name)
            except OSError as error:
                is_old = path.stat().st_mtime < time.time() - _BELL_OPENING_SECONDS
                if error.errno == errno.ENXIO and is_old:
                    path.unlink()
    return names
