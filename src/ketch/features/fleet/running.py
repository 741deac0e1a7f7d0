"""Run a job in an open session: from a commit, with the conversation that the session has.

A keeper says where the job's files come from, and where its checkpoints and its result go.
"""

from contextlib import aclosing
from typing import Protocol

import msgspec

from ketch.engine.events import Prompt, Result
from ketch.engine.session import EngineSession
from ketch.engine.turn import CheckRun
from ketch.errors import KetchError, LimitError
from ketch.features.fleet.jobs import Job, JobResult
from ketch.features.fleet.tree import JobTree
from ketch.features.teams.receipts import MAX_FILES
from ketch.text import one_line, well_formed

# Flags of every job's session. Nobody watches it, and it stays in its worktree.
JOB_FLAGS: dict[str, object] = {
    "denyTools": ["EnterWorktree", "ExitWorktree"],
    "teammateMode": "in-process",
    "autoMemoryExtract": False,
}
_REQUEST_KEY = "job.request"
_GO_ON = (
    "You were stopped, and your files are as you left them. Go on with the task. "
    "Calls that were refused for want of an approval may be allowed now."
)


class Keeper(Protocol):
    tree: JobTree

    async def open_tree(self) -> str:
        """Put the job's files in place. Returns the commit that it first started from."""

    async def checkpoint(self) -> None:
        """Called before each request, when the files and the conversation agree."""

    async def own_cost(self) -> float | None:
        """Of all the job's runs."""

    async def batch_cost(self) -> float: ...

    async def keep(self, result: JobResult) -> JobResult:
        """Put its commit on the job's branch, for good."""


def require_money(spent: float, budget: float | None) -> None:
    if budget is not None and spent >= budget:
        raise LimitError(
            f"The batch has spent ${spent:.4f} of its ${budget:g} budget. Raise --budget to go on."
        )


class JobRun:
    def __init__(self, session: EngineSession, job: Job, keeper: Keeper, budget: float | None):
        self._session = session
        self._runtime = session.runtime
        self._job = job
        self._keeper = keeper
        self._budget = budget

    async def run(self) -> JobResult:
        """If it is cancelled, the turn stops, and the job is left to be run again."""
        runtime, keeper = self._runtime, self._keeper
        base = await keeper.open_tree()
        await keeper.tree.enter(self._job.folder)
        runtime.seams.request_checks.append(self._before_request)
        if self._budget is not None:
            runtime.seams.money_checks.insert(0, self._require_money)
        try:
            await keeper.tree.supply()
            ending = await self._turn()
        except KetchError as error:
            ending = Result(runtime.conversation.id, "", True, "failed", well_formed(str(error)))
        finally:
            await self._session.stop_turn()
        return await keeper.keep(await self._result_of(ending, base))

    async def _require_money(self) -> None:
        require_money(await self._keeper.batch_cost(), self._budget)

    async def _before_request(self) -> None:
        await self._keeper.checkpoint()

    async def _turn(self) -> Result:
        bus = self._runtime.bus
        async with aclosing(bus.follow(bus.last_seq)) as following:
            self._begin()
            async for event in following:
                if isinstance(event, Result):
                    return event
        raise KetchError("Its session closed in mid-turn.")

    def _begin(self) -> None:
        runtime = self._runtime
        if runtime.conversation.recall(_REQUEST_KEY, str) == self._job.request:
            runtime.tell_model(_GO_ON)
            runtime.wake()
        else:
            # As a watcher, so that a prompt that a hook refuses does not count as had.
            runtime.seams.prompt_watchers.append(self._note_request)
            self._session.send(Prompt(self._job.task.prompt))

    async def _note_request(self, _prompt: str) -> None:
        self._runtime.remember_with_note(_REQUEST_KEY, self._job.request)

    async def _result_of(self, ending: Result, base: str) -> JobResult:
        runtime, job, checkout = self._runtime, self._job, self._keeper.tree.checkout
        redact = runtime.secrets.redact
        subject = redact(f"{job.task.id}: {job.task.prompt}").replace("\0", "")
        commit = await checkout.commit_all(one_line(subject, 72))
        changed = await checkout.changed(base, commit)
        result = JobResult(
            id=job.task.id,
            batch=job.batch,
            outcome=ending.outcome,
            error=ending.error and redact(_for_a_job(ending.error)),
            result=redact(ending.result.strip()),
            cost_usd=await self._keeper.own_cost(),
            files_changed=[well_formed(name) for name in changed[:MAX_FILES]],
            checks=[CheckRun(*each) for each in runtime.turn.checks.items()],
        )
        places = {"branch": job.branch, "commit": commit, "base": base}
        return msgspec.structs.replace(result, session_id=runtime.conversation.id, **places)


def _for_a_job(error: str) -> str:
    """The engine's advice is for a single run."""
    error = error.replace("Go on with --continue", "Run it again to go on")
    return error.replace(", or run ketch in a terminal", "")
