"""Hand a batch to the fleet, and collect its results. Attaching again is the same thing."""

import asyncio
import os

from temporalio.client import Client

from ketch.features.fleet import ledgers, trail
from ketch.features.fleet.dispatch import Dispatch
from ketch.features.fleet.jobs import Job, JobResult
from ketch.features.fleet.orders import Order, Terms
from ketch.features.fleet.remote import Remote
from ketch.features.fleet.repository import GitError
from ketch.features.fleet.temporal import ServerError
from ketch.frontends.cli import console
from ketch.frontends.fleet.batch import Batch
from ketch.frontends.fleet.together import all_of, beside
from ketch.store.ledger import Ledger
from ketch.text import counted

_FOLLOWED_AT_ONCE = 200
_COLLECTED_AT_ONCE = 4


async def run(batch: Batch, client: Client, remote: Remote) -> None:
    config = batch.config
    async with Ledger.open(config.paths.ledger if config.settings.session_persist else None) as db:
        try:
            await Submission(batch, Dispatch(client, config.settings), remote, db).run()
        except ServerError as error:
            raise ServerError(f"{str(error).rstrip('.')}. Run this again to attach.") from error


class Submission:
    def __init__(self, batch: Batch, dispatch: Dispatch, remote: Remote, ledger: Ledger) -> None:
        self._batch = batch
        self._dispatch = dispatch
        self._remote = remote
        self._ledger = ledger
        self._following = asyncio.Semaphore(_FOLLOWED_AT_ONCE)
        self._collecting = asyncio.Semaphore(_COLLECTED_AT_ONCE)

    async def run(self) -> None:
        states = await trail.states(self._remote, f"{self._batch.id}-")
        # What ended while nobody was attached is recorded, and not run again.
        news = [job for job in self._batch.jobs if self._is_news(job, states.get(job.name))]
        await all_of(self._collect(job) for job in news)
        names = {job.name for job in news}
        jobs = [job for job in self._batch.jobs if job.name not in names]
        if not jobs:
            return
        await self._submit(jobs)
        console.note(f"The fleet has {counted(len(jobs), 'job')}. Ctrl+C leaves them running.")
        await beside(self._dispatch.watch(console.note), all_of(map(self._follow, jobs)))

    def _is_news(self, job: Job, state: trail.JobState | None) -> bool:
        if state is None or state.result is None:
            return False
        known = self._batch.results.latest.get(job.task.key)
        # A line without a branch is of this machine's making, and came after the remote's.
        is_made_here = known is not None and known.outcome in ("died", "interrupted")
        return state.result.outcome == "done" or not (is_made_here or state.result == known)

    async def _submit(self, jobs: list[Job]) -> None:
        order = Order(
            id=f"{self._batch.id}-{os.urandom(4).hex()}",
            batch=self._batch.id,
            base=jobs[0].base,
            folder=jobs[0].folder,
            terms=Terms.of(self._batch.config),
            tasks=[job.task for job in jobs],
        )
        await self._remote.place(order)
        for job in jobs:
            await self._dispatch.start(order, job)

    async def _follow(self, job: Job) -> None:
        async with self._following:
            failure = await self._dispatch.failure_of(job)
        await (self._batch.record(failure) if failure else self._collect(job))

    async def _collect(self, job: Job) -> None:
        async with self._collecting:
            found = trail.Trail(self._remote, job.batch, job.name)
            await found.load()
            result = found.state and found.state.result
            if not result:
                error = f"It has ended, and {self._remote.shown} has no result of it."
                result = JobResult.lacking(job, error)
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
