"""On a worker: run a member's turn, and ask its stand-in for all that concerns the team."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from ketch.config.settings import PermissionMode
from ketch.engine.entries import Note, State
from ketch.engine.events import MAIN_AGENT, Answer, ApprovalRequest, Result
from ketch.engine.session import EngineSession
from ketch.engine.tools import Invocation, ToolResult
from ketch.errors import KetchError, ToolError
from ketch.features.fleet.abroad import RemoteKeeper
from ketch.features.fleet.jobs import Job, JobResult
from ketch.features.fleet.members import wire
from ketch.features.fleet.members.answers import Answers
from ketch.features.fleet.members.wire import Approval, Ask, Call, Called, Go, Seat, Step
from ketch.features.fleet.running import JobRun
from ketch.features.teams.feature import FOR_LEADS
from ketch.features.teams.git import trees
from ketch.features.teams.inbox import GO_ON
from ketch.features.teams.planning import put_plans_to_lead
from ketch.store.ledger import new_id
from ketch.text import well_formed

T = TypeVar("T")
# These would act on the worker's machine, apart from the team.
_WITHHELD = ("Agent", *FOR_LEADS, "CronCreate", "CronList", "CronDelete")
_CUT_SHORT = (
    "Outcome unknown: you were stopped around this call, and it may have run. If so, its changes "
    "to your files are gone, but not its other effects. Check before you repeat it."
)


class MemberRun(JobRun):
    def __init__(
        self,
        session: EngineSession,
        job: Job,
        keeper: RemoteKeeper,
        answers: Answers,
        grant: Callable[[PermissionMode], PermissionMode],
    ) -> None:
        """`grant` gives the mode that the worker allows for the one that the member has."""
        super().__init__(session, job, keeper, budget=None)
        self._answers = answers
        self._grant = grant
        self._asking = asyncio.Lock()
        self._lost: KetchError | None = None

    async def take(self, seat: Seat) -> None:
        # A question is a checkpoint amid a reply's calls, which says nothing of those after it.
        conversation = self._runtime.conversation
        if open_calls := conversation.unanswered_calls():
            await conversation.append(*(replace(each, text=_CUT_SHORT) for each in open_calls))
        registry = self._runtime.tools.registry
        registry.limits |= {f"parent {at}": limit for at, limit in enumerate(seat.limits)}
        await registry.load("TaskCreate")
        put_plans_to_lead(registry, self._relay_call)
        for name in wire.RELAYED_TOOLS:
            tool = replace(registry.by_name[name], run=self._relay_call)
            if name in wire.TEAM_TOOLS:
                tool = replace(tool, listed=True, lean_description=tool.description)
            registry.by_name[name] = tool
        for name in (*wire.TEAM_TOOLS, *_WITHHELD):
            registry.promised.pop(name, None)
        for name in _WITHHELD:
            registry.by_name.pop(name, None)

    async def relay_approval(self, request: ApprovalRequest) -> Answer:
        if request.agent != MAIN_AGENT:  # whose calls the worker's cap has not seen
            return Answer(request.request_id, allow=False, reason="nobody could be asked")
        diff = request.diff and self._runtime.secrets.redact(request.diff)
        answer = await self._ask(Approval(replace(request, diff=diff)), Answer)
        return replace(answer, request_id=request.request_id, always=False)

    async def _before_request(self) -> None:
        go, conversation = await self._ask(Step(), Go), self._runtime.conversation
        if go.files:
            checkout = self._keeper.tree.checkout
            await checkout.commit_all("Work so far")  # so that git knows which files must go
            await checkout.run("reset", "--quiet", "--hard", go.files, "--")
        self._runtime.set_mode(self._grant(go.mode))
        await self._keeper.tree.supply()  # if its plan has just been approved
        parts = conversation.view.parts
        has_last_word = bool(parts) and parts[-1].message.role == "assistant"
        news = go.news or ([Note(GO_ON)] if has_last_word else [])
        await conversation.append(*news, State(wire.HEARD_KEY, go.heard))

    def _begin(self) -> None:
        """Its prompt is the stand-in's first news."""
        self._runtime.wake()

    async def _result_of(self, ending: Result, base: str) -> JobResult:
        """It has no branch, as its files go into its worktree on the lead's machine."""
        denials = State(wire.DENIALS_KEY, msgspec.to_builtins(ending.permission_denials))
        await self._runtime.conversation.append(denials)
        result = replace(await super()._result_of(ending, base), branch=None)
        rest = await trees.left_out(self._runtime.workspace, self._keeper.tree.worktree)
        if rest is None:
            return result
        remark = f"[What git does not take was not kept from its worktree on the fleet: {rest}]"
        return replace(result, result=well_formed(f"{result.result}\n{remark}".lstrip()))

    async def _relay_call(self, _arguments: object, call: Invocation) -> ToolResult:
        try:
            called = await self._ask(Call(call.tool.name, call.input), Called)
        except KetchError as error:  # the next step meets it again, and ends the turn
            raise ToolError(f"It is not known whether that arrived. {error}") from error
        return ToolResult(called.text, called.is_error)

    async def _ask(self, about: Step | Call | Approval, kind: type[T]) -> T:
        async with self._asking:
            if self._lost is not None:
                raise self._lost
            ask = Ask(new_id(), self._runtime.conversation.id, about)
            await self._runtime.conversation.remember(wire.ASK_KEY, ask)
            await self._keeper.checkpoint()
            try:
                response = await self._answers.wait_for(ask.id)
            except KetchError as error:
                self._lost = error
                raise
        if not isinstance(response, kind):
            raise KetchError("The lead runs another version of ketch than its worker.")
        return response
