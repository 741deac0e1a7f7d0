"""In a job's process: a job of a local batch."""

import asyncio
import os
from functools import partial

from ketch.config.paths import Paths
from ketch.engine.runtime import Launch
from ketch.errors import KetchError, SessionInUseError
from ketch.features.fleet import ledgers
from ketch.features.fleet.at_home import HomeKeeper
from ketch.features.fleet.jobs import Job, JobResult
from ketch.features.fleet.running import JOB_FLAGS, JobRun
from ketch.frontends.fleet import opening, spending
from ketch.frontends.fleet.protocol import AtHome, Finished
from ketch.store.ledger import Ledger
from ketch.text import well_formed

_LEASE_TRIES = 300


async def run(assignment: AtHome) -> Finished:
    job = assignment.job
    try:
        return Finished(await _run(assignment))
    except KetchError as error:
        said = well_formed(str(error))
        return Finished(JobResult(job.task.id, job.batch, outcome="failed", error=said))


async def _run(assignment: AtHome) -> JobResult:
    job, task = assignment.job, assignment.job.task
    config = opening.configuration(assignment)
    chosen = {"model": task.model, "agent": task.agent}
    flags = JOB_FLAGS | {key: value for key, value in chosen.items() if value}
    launch = Launch(until=task.until)
    async with Ledger.open(config.paths.ledger) as ledger:
        session_id = await _free_session(ledger, config.paths, job)
        async with opening.session(config, ledger, session_id, flags, launch) as session:
            keeper = HomeKeeper(
                session.runtime, job, partial(spending.of_batch, ledger, os.environ)
            )
            budget = config.settings.max_budget
            return keeper.finished() or await JobRun(session, job, keeper, budget).run()


async def _free_session(ledger: Ledger, paths: Paths, job: Job) -> str:
    """The process of a run that was killed may still be saving its work."""
    session_id = ledgers.session_id_of(job)
    for _ in range(_LEASE_TRIES):
        try:
            await ledgers.store(ledger, paths, session_id, job)
        except SessionInUseError:
            await asyncio.sleep(0.1)
        else:
            break
    return session_id
