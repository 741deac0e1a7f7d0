"""Keep a job in the remote, so that any worker can go on with it."""

import asyncio
from collections.abc import Mapping

from msgspec.structs import replace

from ketch.engine import entries
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError
from ketch.features.fleet import ledgers
from ketch.features.fleet.jobs import Job, JobResult
from ketch.features.fleet.remote import Remote, RemoteError
from ketch.features.fleet.trail import JobState, SupersededError, Trail
from ketch.features.fleet.tree import JobTree

# Each attempt has a session and a worktree of its own, as an earlier one may still be alive.
TREE_PREFIX = "fleet-"


class RemoteKeeper:
    def __init__(self, runtime: Runtime, job: Job, remote: Remote, trail: Trail, had: int) -> None:
        """The trail has been claimed, and has the session's first `had` entries."""
        assert trail.state is not None
        self._runtime = runtime
        self._job = job
        self._remote = remote
        self._trail = trail
        self._start = trail.state
        self._sent = had
        self._saving: asyncio.Task[None] | None = None
        self._is_open = False
        # It ends the attempt. The turn that it stopped has not failed, and gets no result.
        self._fault: KetchError | None = None
        self.tree = JobTree(runtime, TREE_PREFIX + runtime.conversation.id)
        # Added to the error of a job that lacked an approval.
        self.approval_advice = ""

    async def open_tree(self) -> str:
        await self.tree.create(self._start.files)
        if self._start.head != self._start.files:
            await self.tree.checkout.run("reset", "--quiet", self._start.head, "--")
        self._is_open = True
        return self._start.base

    async def checkpoint(self) -> None:
        if not self._is_open:
            return
        await self._settle()
        # A cancel must not leave it unknown whether the push arrived.
        self._saving = asyncio.create_task(self._checkpoint())
        await self._settle()

    async def own_cost(self) -> float | None:
        state = self._state_now()
        return None if state.is_price_unknown else state.spent

    async def batch_cost(self) -> float:
        try:
            return await self._trail.spent_by_others() + self._state_now().spent
        except RemoteError as error:
            self._fault = error
            raise

    async def keep(self, result: JobResult) -> JobResult:
        assert result.commit is not None
        await self._settle()
        commit, refs = result.commit, {}
        if result.branch is not None:
            branch = f"refs/heads/{result.branch}"
            commit = refs[branch] = await self._ahead_of(branch, commit)
        result = replace(result, commit=commit, session_id=ledgers.session_id_of(self._job))
        if result.outcome == "needs_approval" and self.approval_advice:
            result = replace(result, error=f"A call needed an approval. {self.approval_advice}")
        state = replace(self._state_now(), head=commit, files=commit, result=result)
        self._is_open = False
        await self._save(state, refs)
        return result

    async def _ahead_of(self, branch: str, commit: str) -> str:
        """A commit with the same files, which the branch can move to without force."""
        earlier = await self._remote.fetch_tip(branch)
        if not earlier or await self._remote.repository.includes(commit, earlier):
            return commit
        return await self.tree.checkout.snapshot([commit, earlier], "ketch: a later result")

    async def _settle(self) -> None:
        if self._saving is not None:
            await asyncio.shield(self._saving)
        if self._fault is not None:
            raise self._fault

    async def _checkpoint(self) -> None:
        checkout = self.tree.checkout
        head = await checkout.commit_named("HEAD")
        files = await checkout.snapshot([head], "ketch: a job's files")
        try:
            await self._save(replace(self._state_now(), head=head, files=files))
        except (RemoteError, SupersededError) as error:
            self._fault = error

    async def _save(self, state: JobState, refs: Mapping[str, str] | None = None) -> None:
        new = [entries.encode(entry) for entry in self._runtime.conversation.entries[self._sent :]]
        await self._trail.add(state, new, refs)
        self._sent += len(new)

    def _state_now(self) -> JobState:
        start, spend = self._start, self._runtime.spend
        is_unknown = start.is_price_unknown or spend.is_partial
        return replace(start, spent=start.spent + spend.known_cost_usd, is_price_unknown=is_unknown)
