"""Scheduled jobs, put straight into the ledger, and a clock that a test sets."""

import asyncio
import os
import time
from contextlib import asynccontextmanager

from msgspec.structs import replace

from ketch.config import layers
from ketch.config.paths import Paths
from ketch.features.cron import drafting
from ketch.features.cron.timetable import Timetable
from ketch.store.ledger import Ledger


class Clock:
    def __init__(self, now):
        self.now = now

    def __call__(self):
        return self.now


@asynccontextmanager
async def timetable_of(agent, clock=time.time):
    paths = Paths.discover(agent.project, os.environ)
    async with Ledger.open(paths.ledger) as ledger:
        yield await Timetable.open(ledger.database, paths, clock)


def job_in(folder, now, schedule="@every 1h", prompt="check", **changes):
    config = layers.load(Paths.discover(folder, os.environ), os.environ, {})
    job = drafting.draft(config, schedule, prompt, now, mode="default", budget=None, settings={})
    return replace(job, **changes)


def ask(agent, question):
    """What `question(timetable)` gives."""

    async def run():
        async with timetable_of(agent) as timetable:
            return await question(timetable)

    return asyncio.run(run())


def add_overdue(agent, folder=None, **changes):
    """An hourly job that has missed a day's firings."""
    job = job_in(folder or agent.project, time.time() - 24.5 * 3600, **changes)
    ask(agent, lambda timetable: timetable.add(job))
    return job


def runs_of(agent):
    return ask(agent, lambda timetable: timetable.history("", 100))


def jobs_of(agent):
    return ask(agent, lambda timetable: timetable.jobs())


async def until_all_have_ended(timetable):
    async with asyncio.timeout(60), timetable.bell() as bell:
        async for _ in bell.rings():
            if not (await timetable.outlook()).running:
                return
