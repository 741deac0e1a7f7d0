"""`ketch fleet worker`: take jobs from Temporal, and run each in a process."""

import asyncio
import logging
import os
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from ketch.config.layers import Configuration
from ketch.config.paths import make_private_folder
from ketch.features.fleet import temporal, workflow
from ketch.features.fleet.remote import Remote
from ketch.features.fleet.workflow import JobWorkflow, Ticket
from ketch.frontends.cli import console
from ketch.frontends.fleet import leftovers, spawning
from ketch.frontends.fleet.protocol import Abroad, Ending, Fault, Finished
from ketch.frontends.fleet.together import on_signals
from ketch.llm.routing import Router
from ketch.text import counted, dollars, one_line

_BEAT_SECONDS = 0.5
# A cancel reaches a job with the answer to a heartbeat.
_LONGEST_BETWEEN_BEATS = timedelta(seconds=5)


async def serve(config: Configuration, slots: int) -> None:
    fleet, remote = config.settings.fleet, Remote(config)
    # Without a key it would take every job of the queue, and fail each at once.
    Router.of(config).resolve(config.settings.model)
    identity = f"{os.uname().nodename}:{os.getpid()} ({counted(slots, 'slot')})"
    client = await temporal.connect(config, identity)
    await remote.check()
    make_private_folder(config.paths.state)
    await leftovers.sweep(config)
    # Each fault is reported here, without the traceback that the library would add.
    logging.getLogger("temporalio").addHandler(logging.NullHandler())
    worker = Worker(
        client,
        task_queue=fleet.queue,
        workflows=[JobWorkflow],
        activities=[_Jobs(config).run],
        max_concurrent_activities=slots,
        # So that nothing waits for one worker, which may be busy or dead.
        max_cached_workflows=0,
        disable_eager_activity_execution=True,
        max_heartbeat_throttle_interval=_LONGEST_BETWEEN_BEATS,
    )
    stopping = asyncio.Event()
    on_signals(stopping.set)
    async with worker:
        console.note(
            f"Worker {identity} takes jobs from the queue {fleet.queue} at {fleet.address}, "
            f"in at most {config.settings.permission_mode} mode."
        )
        await stopping.wait()
        console.note("Stopping. Other workers go on with its jobs.")


class _Jobs:
    def __init__(self, config: Configuration) -> None:
        self._config = config

    @activity.defn(name=workflow.ACTIVITY)
    async def run(self, ticket: Ticket) -> None:
        info = activity.info()
        firing = "" if ticket.job else workflow.firing_in(info.workflow_id or "")
        name = ticket.job or f"{ticket.order}-{firing}"
        given = spawning.settings_of(self._config)
        assignment = Abroad(
            order=ticket.order, job=ticket.job, firing=firing, attempt=info.attempt, **given
        )
        console.note(f"{name}: started" + (f", attempt {info.attempt}" if info.attempt > 1 else ""))
        beating = asyncio.create_task(_beat())
        try:
            ending = await self._attempt(assignment, name)
        finally:
            beating.cancel()
        _show(name, ending)
        if isinstance(ending, Fault):
            # Its text may quote the job, and stays here.
            is_final = ending.kind == "no_order"
            raise ApplicationError(ending.kind, type=ending.kind, non_retryable=is_final)

    async def _attempt(self, assignment: Abroad, name: str) -> Ending:
        patience = self._config.settings.agent_timeout
        try:
            return await spawning.run(assignment, os.environ, patience, lambda e: _show(name, e))
        except Exception as error:  # noqa: BLE001 - or the library would send it to Temporal
            return Fault("died", console.describe(error))


async def _beat() -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(_BEAT_SECONDS)


def _show(name: str, ending: Ending) -> None:
    if isinstance(ending, Finished):
        result = ending.result
        error = f". {one_line(result.error, 400)}" if result.error else ""
        console.note(f"{name}: {result.outcome}, {dollars(result.cost_usd)}{error}")
    else:
        console.note(f"{name}: {one_line(ending.text, 1000)}")
