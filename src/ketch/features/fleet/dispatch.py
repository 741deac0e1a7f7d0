"""Start jobs on Temporal, wait for their ends, and stop them."""

import asyncio
import time
from collections.abc import Callable

from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy as OnConflict
from temporalio.exceptions import ApplicationError, CancelledError, TerminatedError
from temporalio.service import RPCError, RPCStatusCode

from ketch.config.settings import Settings
from ketch.features.fleet import overview, workflow
from ketch.features.fleet.jobs import Job, JobResult
from ketch.features.fleet.orders import Order
from ketch.features.fleet.temporal import ANSWER_TIME, OUTAGE_SECONDS, ServerError, explained

_LOOK_SECONDS = 5
_LASTING = (RPCStatusCode.NOT_FOUND, RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNAUTHENTICATED)
_FAULTS = {
    "no_order": "Its worker's fleet.remote lacks the job. Give each remote its own fleet.queue.",
    "remote": "Its workers could not use their fleet.remote. Their output says why.",
}
_GAVE_UP = f"None of {workflow.MAX_ATTEMPTS} attempts got to an end. The workers' output says why."


class Dispatch:
    def __init__(self, client: Client, settings: Settings) -> None:
        self._client = client
        self._fleet = settings.fleet
        self._patience = settings.agent_timeout

    async def start(self, order: Order, job: Job, replaces: bool = False) -> None:
        """If the job is running already, that run goes on, unless this one `replaces` it."""
        on_conflict = OnConflict.TERMINATE_EXISTING if replaces else OnConflict.USE_EXISTING
        with explained(self._fleet):
            await self._client.start_workflow(
                workflow.WORKFLOW,
                workflow.Ticket(order.id, job.name, self._patience),
                id=workflow.ID_PREFIX + job.name,
                task_queue=self._fleet.queue,
                id_conflict_policy=on_conflict,
                rpc_timeout=ANSWER_TIME,
            )

    async def failure_of(self, job: Job) -> JobResult | None:
        """Wait for its end. None if it has come to a result, which is then in the remote."""
        handle = self._client.get_workflow_handle(workflow.ID_PREFIX + job.name)
        with explained(self._fleet):
            while True:
                try:
                    await handle.result()
                except WorkflowFailureError as failure:
                    return _without_result(job, failure)
                except RPCError as error:
                    if error.status in _LASTING:
                        raise
                    await asyncio.sleep(1)  # the watch says so, and sets the limit
                else:
                    return None

    async def watch(self, tell: Callable[[str], None]) -> None:
        """Say why nothing happens, until it is cancelled or the server has stayed away."""
        told, last_answer = "", time.monotonic()
        while True:
            try:
                has_workers = bool(await overview.workers(self._client, self._fleet))
                news = "" if has_workers else "No worker is up. Start one: ketch fleet worker"
                last_answer = time.monotonic()
            except ServerError:
                if time.monotonic() - last_answer > OUTAGE_SECONDS:
                    raise
                news = f"Temporal at {self._fleet.address} does not answer. Waiting for it."
            if news and news != told:
                tell(news)
            told = news
            await asyncio.sleep(_LOOK_SECONDS)

    async def stop(self, name: str) -> None:
        """Unlike a cancel, this needs no worker. One that has the job hears of it in seconds."""
        handle = self._client.get_workflow_handle(workflow.ID_PREFIX + name)
        with explained(self._fleet):
            try:
                await handle.terminate(rpc_timeout=ANSWER_TIME)
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:  # it has ended since
                    raise

    async def stop_all(self, name: str) -> int:
        """A batch's jobs, or one job. Returns how many there were."""
        ids = await overview.open_jobs(self._client, self._fleet)
        names = [each.removeprefix(workflow.ID_PREFIX) for each in ids]
        is_batch = "-" not in name.removeprefix("cron-")
        chosen = [n for n in names if n == name or (is_batch and n.startswith(f"{name}-"))]
        for each in reversed(chosen):  # those that wait go first, or they would take the free slots
            await self.stop(each)
        return len(chosen)


def _without_result(job: Job, failure: WorkflowFailureError) -> JobResult:
    if isinstance(failure.cause, CancelledError | TerminatedError):
        return JobResult.lacking(job, "It was cancelled.", "interrupted")
    cause: BaseException = failure
    while cause.__cause__ is not None:
        cause = cause.__cause__
    kind = cause.type if isinstance(cause, ApplicationError) else None
    return JobResult.lacking(job, _FAULTS.get(kind or "", _GAVE_UP))
