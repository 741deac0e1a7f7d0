"""Which jobs fire now. Each function that writes runs inside one transaction."""

import sqlite3
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from ketch.config.paths import Paths
from ketch.features.cron import locks, tables
from ketch.features.cron.records import Job, Run
from ketch.store.ledger import new_id
from ketch.text import one_line

MAX_RUNNING = 8


class Claim(msgspec.Struct, frozen=True):
    """A firing that is this process's to start."""

    run: Run
    lock: BinaryIO


def claim_next(db: sqlite3.Connection, paths: Paths, now: float, due_by: float) -> Claim | None:
    """The job that has waited longest. Its next firing is after now, however many it missed."""
    close_dead_runs(db, paths, now)
    for job in tables.jobs(db):
        if is_ahead_of_clock(job, now):
            tables.save_job(db, _planned(job, now, last_due=None))
    ready = startable(tables.jobs(db), tables.open_runs(db), min(now, due_by))
    if not ready:
        return None
    job = min(ready, key=lambda each: each.due)
    run = Run(new_id(), job.id, job.project, now)
    tables.save_job(db, _planned(job, now, job.due))
    tables.create_session(db, run, one_line(f"cron {job.id}: {job.prompt}", 80))
    tables.save_run(db, run)
    return Claim(run, locks.take(locks.path_of(paths, run.session_id)))


def startable(jobs: list[Job], running: list[Run], now: float) -> list[Job]:
    busy = {run.job_id for run in running}
    has_room = len(running) < MAX_RUNNING
    return [job for job in jobs if has_room and job.due <= now and job.id not in busy]


def is_ahead_of_clock(job: Job, now: float) -> bool:
    """Whether the clock was set back so far that its next firing must be worked out again."""
    if job.planned <= now:
        return False
    from ketch.features.cron import schedules

    return schedules.parse(job.schedule, job.zone).starts_afresh(job.planned - now)


def is_dead(paths: Paths, run: Run) -> bool:
    return not locks.is_held(locks.path_of(paths, run.session_id))


def close_dead_runs(db: sqlite3.Connection, paths: Paths, now: float) -> None:
    for run in tables.open_runs(db):
        if is_dead(paths, run):
            path = locks.path_of(paths, run.session_id)
            error = f"Its process ended without a result. {locks.last_words(path)}".strip()
            tables.save_run(db, replace(run, ended=now, outcome="died", error=error))
            path.unlink(missing_ok=True)


def _planned(job: Job, now: float, last_due: float | None) -> Job:
    from ketch.features.cron import schedules  # a session without jobs never loads cronsim

    due = schedules.parse(job.schedule, job.zone).next_after(now, last_due)
    return replace(job, due=due, planned=now)
