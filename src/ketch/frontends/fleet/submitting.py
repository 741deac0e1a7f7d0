"""Hand a batch to the fleet, and collect its results. Attaching again is the same thing."""

import asyncio
import os
import time

from temporalio.client import Client, WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import ApplicationError, CancelledError, TerminatedError
from temporalio.service import RPCError, RPCStatusCode

from ketch.engine import processes
from ketch.features.fleet import ledgers, overview, temporal, trail, workflow
from ketch.features.fleet.jobs import Job, JobResult
from ketch.features.fleet.orders import Order, Terms
from ketch.features.fleet.remote import Remote
from ketch.features.fleet.repository import GitError
from ketch.features.fleet.temporal import ServerError
from ketch.frontends.cli import console
from ketch.frontends.fleet.batch import Batch
from ketch.frontends.fleet.together import all_of
from ketch.store.ledger import Ledger
from ketch.text import counted

OUTAGE_SECONDS = 120
_LOOK_SECONDS = 5
_FOLLOWED_AT_ONCE = 200
_COLLECTED_AT_ONCE = 4
_LASTING = (RPCStatusCode.NOT_FOUND, RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNAUTHENTICATED)
_FAULTS = {
    "no_order": "Its worker's fleet.remote lacks the job. Give each remote its own fleet.queue.",
    "remote": "Its workers could not use their fleet.remote. Their output says why.",
}
_GAVE_UP = f"None of {workflow.MAX_ATTEMPTS} attempts got to an end. The workers' output says why."
Handle = WorkflowHandle[object, None]


async def run(batch: Batch, client: Client, remote: Remote) -> None:
    config = batch.config
    async with Ledger.open(config.paths.ledger if config.settings.session_persist else None) as db:
        with temporal.explained(config.settings.fleet):
            await Submission(batch, client, remote, db).run()


class Submission:
    def __init__(self, batch: Batch, client: Client, remote: Remote, ledger: Ledger) -> None:
        self._batch = batch
        self._client = client
        self._remote = remote
        self._ledger = ledger
        self._settings = batch.config.settings
        self._following = asyncio.Semaphore(_FOLLOWED_AT_ONCE)
        self._collecting = asyncio.Semaphore(_COLLECTED_AT_ONCE)
        self._left = 0
        self._is_over = asyncio.Event()

    async def run(self) -> None:
        states = await trail.states(self._remote, f"{self._batch.id}-")
        # What ended while nobody was attached is recorded, and not run again.
        news = [job for job in self._batch.jobs if self._is_news(job, states.get(job.name))]
        await all_of(self._collect(job) for job in news)
        names = {job.name for job in news}
        jobs = [job for job in self._batch.jobs if job.name not in names]
        if not jobs:
            return
        handles = await self._submit(jobs)
        self._left = len(jobs)
        console.note(f"The fleet has {counted(len(jobs), 'job')}. Ctrl+C leaves them running.")
        await all_of([self._watch(), *map(self._follow, jobs, handles)])

    def _is_news(self, job: Job, state: trail.JobState | None) -> bool:
        if state is None or state.result is None:
            return False
        known = self._batch.results.latest.get(job.task.key)
        # A line without a branch is of this machine's making, and came after the remote's.
        is_made_here = known is not None and known.outcome in ("died", "interrupted")
        return state.result.outcome == "done" or not (is_made_here or state.result == known)

    async def _submit(self, jobs: list[Job]) -> list[Handle]:
        order = Order(
            id=f"{self._batch.id}-{os.urandom(4).hex()}",
            batch=self._batch.id,
            base=jobs[0].base,
            folder=jobs[0].folder,
            terms=Terms.of(self._batch.config),
            tasks=[job.task for job in jobs],
        )
        await self._remote.place(order)
        return [await self._start(order, job) for job in jobs]

    async def _start(self, order: Order, job: Job) -> Handle:
        return await self._client.start_workflow(
            workflow.WORKFLOW,
            workflow.Ticket(order.id, job.name, self._settings.agent_timeout),
            id=workflow.ID_PREFIX + job.name,
            task_queue=self._settings.fleet.queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            rpc_timeout=temporal.ANSWER_TIME,
        )

    async def _follow(self, job: Job, handle: Handle) -> None:
        try:
            async with self._following:
                await _end_of(handle)
        except WorkflowFailureError as failure:
            await self._batch.record(_without_result(job, failure))
        else:
            await self._collect(job)
        self._left -= 1
        if not self._left:
            self._is_over.set()

    async def _collect(self, job: Job) -> None:
        async with self._collecting:
            found = trail.Trail(self._remote, job.batch, job.name)
            await found.load()
            result = found.state and found.state.result
            if not result:
                error = f"It has ended, and {self._remote.shown} has no result of it."
                result = JobResult(job.task.id, job.batch, outcome="died", error=error)
            if result.commit:
                await self._bring_branch(job, result.commit)
                paths, session_id = self._batch.config.paths, ledgers.session_id_of(job)
                await ledgers.store(self._ledger, paths, session_id, job, await found.entries())
            await self._batch.record(result)

    async def _bring_branch(self, job: Job, commit: str) -> None:
        """Git refuses if the branch is checked out here, or has commits of the person's."""
        options = ("--no-write-fetch-head", "--no-tags", "--recurse-submodules=no")
        try:
            update = f"{commit}:refs/heads/{job.branch}"
            await self._remote.repository.run("fetch", *options, "--", ".", update)
        except GitError as error:
            self._batch.show(job.task.id, f"only the remote's {job.branch} has the result. {error}")

    async def _watch(self) -> None:
        """Say why nothing happens, and give up on a server that stays away."""
        fleet, told, last_answer = self._settings.fleet, "", time.monotonic()
        while not self._is_over.is_set():
            try:
                has_workers = bool(await overview.workers(self._client, fleet))
                news = "" if has_workers else "No worker is up. Start one: ketch fleet worker"
                last_answer = time.monotonic()
            except ServerError as error:
                if time.monotonic() - last_answer > OUTAGE_SECONDS:
                    raise ServerError(f"{error}. Run this again to attach.") from error
                news = f"Temporal at {fleet.address} does not answer. Waiting for it."
            if news and news != told:
                console.note(news)
            told = news
            await processes.wait_at_most(self._is_over, _LOOK_SECONDS)


async def _end_of(handle: Handle) -> None:
    while True:
        try:
            return await handle.result()
        except RPCError as error:
            if error.status in _LASTING:
                raise
            await asyncio.sleep(1)  # the watch says so, and sets the limit


def _without_result(job: Job, failure: WorkflowFailureError) -> JobResult:
    cause: BaseException = failure
    while cause.__cause__ is not None:
        cause = cause.__cause__
    if isinstance(failure.cause, CancelledError | TerminatedError):
        return JobResult(job.task.id, job.batch, outcome="interrupted", error="It was cancelled.")
    kind = cause.type if isinstance(cause, ApplicationError) else None
    return JobResult(
        job.task.id, job.batch, outcome="died", error=_FAULTS.get(kind or "", _GAVE_UP)
    )
