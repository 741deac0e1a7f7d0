"""Run a batch on this machine, a process for each job."""

import asyncio
from collections import deque

from ketch.errors import LimitError
from ketch.features.fleet.jobs import Job, JobResult
from ketch.features.fleet.running import require_money
from ketch.frontends.cli import console
from ketch.frontends.fleet import spawning, spending
from ketch.frontends.fleet.batch import Batch
from ketch.frontends.fleet.protocol import AtHome, Ending, Finished
from ketch.frontends.fleet.together import all_of
from ketch.store.ledger import Ledger


async def run(batch: Batch, at_once: int) -> None:
    async with Ledger.open(batch.config.paths.ledger) as ledger:
        pool = _Pool(batch, ledger)
        await all_of([pool.work() for _ in range(min(at_once, len(batch.jobs)))])


class _Pool:
    def __init__(self, batch: Batch, ledger: Ledger) -> None:
        self._batch = batch
        self._ledger = ledger
        self._settings = batch.config.settings
        self._waiting = deque(batch.jobs)
        self._environ = spending.environ_of_jobs(batch.id, self._settings.max_budget)

    async def work(self) -> None:
        while self._waiting:
            job = self._waiting.popleft()
            if not await self._has_money():
                return
            await self._run(job)

    async def _has_money(self) -> bool:
        spent = await spending.of_batch(self._ledger, self._environ)
        try:
            require_money(spent, self._settings.max_budget)
        except LimitError as error:
            if not self._batch.is_out_of_money:
                console.note(str(error))
            self._batch.is_out_of_money = True
        return not self._batch.is_out_of_money

    async def _run(self, job: Job) -> None:
        batch, patience = self._batch, self._settings.agent_timeout
        assignment = AtHome(job=job, **spawning.settings_of(batch.config))
        batch.show(job.task.id, "started")
        late: list[Ending] = []
        try:
            ending = await spawning.run(assignment, self._environ, patience, late.append)
        except asyncio.CancelledError:
            if late and isinstance(late[0], Finished):
                await batch.record(late[0].result)
            raise
        if isinstance(ending, Finished):
            await batch.record(ending.result)
        else:
            await batch.record(JobResult.lacking(job, ending.text))
