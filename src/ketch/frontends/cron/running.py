"""Give a job's prompt to a session with the job's own rights, and record how it ends."""

import asyncio
import os
import signal

from msgspec.structs import replace

from ketch.api import Session
from ketch.config import layers
from ketch.config.paths import Paths
from ketch.events import Result
from ketch.features.cron import drafting
from ketch.features.cron.records import Job, Run
from ketch.features.cron.timetable import Timetable
from ketch.features.teams.bells import Bell
from ketch.frontends.cli import console
from ketch.frontends.wording import without_command_line_advice
from ketch.store.ledger import Ledger
from ketch.text import one_line, well_formed

# So that a run that never ends does not hold back its job for ever.
MAX_RUN_SECONDS = 6 * 3600
_KEPT_CHARACTERS = 2000


async def serve(session_id: str) -> None:
    paths = Paths.discover(None, os.environ)
    async with Ledger.open(paths.ledger) as ledger:
        timetable = await Timetable.open(ledger.database, paths)
        if run := await timetable.run_of(session_id):
            await timetable.end(await _supervise(timetable, replace(run, pid=os.getpid())))


async def _supervise(timetable: Timetable, run: Run) -> Run:
    async with timetable.bell() as bell:
        work = asyncio.create_task(_work(timetable, run))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, work.cancel)
        removal = asyncio.create_task(_cancel_once_removed(timetable, bell, run.job_id, work))
        await asyncio.wait([work])
        removal.cancel()
    if work.cancelled():
        return replace(run, outcome="interrupted", error="It was stopped.")
    if error := work.exception():
        return replace(run, outcome="failed", error=well_formed(console.describe(error)))
    result = work.result()
    return replace(
        run,
        outcome=result.outcome,
        result=result.result[:_KEPT_CHARACTERS],
        error=_error_of(result),
        cost_usd=result.total_cost_usd,
    )


async def _work(timetable: Timetable, run: Run) -> Result:
    job = await timetable.find(run.job_id)
    paths = await asyncio.to_thread(_checked_paths, job)
    await timetable.begin(run, paths.project)
    session = Session(
        cwd=job.cwd,
        resume=run.session_id,
        settings=job.flags(),
        timeout=MAX_RUN_SECONDS,
        trust=job.trust,
        bare=job.bare,
    )
    async with session:
        return await session.run(job.prompt)


def _checked_paths(job: Job) -> Paths:
    paths = Paths.discover(job.cwd, os.environ)
    config = layers.load(paths, os.environ, job.flags(), trust=job.trust, bare=job.bare)
    drafting.require_ledger(config)
    return paths


async def _cancel_once_removed(
    timetable: Timetable, bell: Bell, job_id: str, work: "asyncio.Task[Result]"
) -> None:
    async for _ in bell.rings():
        if all(job.id != job_id for job in await timetable.jobs()):
            work.cancel()
            return


def _error_of(result: Result) -> str | None:
    if result.outcome == "needs_approval" and result.permission_denials:
        reason = one_line(result.permission_denials[0].reason, 200)
        return f"Refused: {reason}. Add the job again with --permission-mode or --allowed-tools."
    return result.error and without_command_line_advice(result.error)
