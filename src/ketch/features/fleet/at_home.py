"""Keep a job on this machine, where its worktree and the ledger are its checkpoint."""

import asyncio
from collections.abc import Awaitable, Callable

from ketch.engine.runtime import Runtime
from ketch.features.fleet.jobs import Job, JobResult
from ketch.features.fleet.tree import JobTree

_BASE_KEY = "job.base"
_DONE_KEY = "job.done"


class HomeKeeper:
    def __init__(self, runtime: Runtime, job: Job, spent: Callable[[], Awaitable[float]]) -> None:
        self._runtime = runtime
        self._conversation = runtime.conversation
        self._job = job
        self._spent = spent
        self._branch = f"refs/heads/{job.branch}"
        self.tree = JobTree(runtime, job.name)

    def finished(self) -> JobResult | None:
        """The result of a run that got to its end, though its line may never have been written."""
        return self._conversation.recall(_DONE_KEY, JobResult)

    async def open_tree(self) -> str:
        tree, base = self.tree, self._conversation.recall(_BASE_KEY, str)
        is_there = await asyncio.to_thread(tree.worktree.exists)
        if base and is_there:
            await tree.checkout.drop_stale_lock()
            return base
        # Until the base is stored, a worktree that is there may be half made.
        await self._conversation.remember(_BASE_KEY, None)
        left = await tree.origin.commit_named(self._branch)
        await tree.create(left or base or self._job.base)
        base = base or left or self._job.base
        await self._conversation.remember(_BASE_KEY, base)
        return base

    async def checkpoint(self) -> None:
        """All is on the disk already."""

    async def own_cost(self) -> float | None:
        return (await self._runtime.status()).cost_usd

    async def batch_cost(self) -> float:
        return await self._spent()

    async def keep(self, result: JobResult) -> JobResult:
        assert result.commit is not None
        # The agent may have left its branch.
        await self.tree.origin.run("update-ref", self._branch, result.commit)
        if result.outcome == "done":
            await self._conversation.remember(_DONE_KEY, result)
            await self.tree.remove_if_spare()
        return result
