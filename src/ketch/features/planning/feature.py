import asyncio
import re
import time
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from ketch.engine.events import PlanRequest, QuestionRequest
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult
from ketch.errors import ToolError
from ketch.store.ledger import new_id
from ketch.text import one_line, well_formed


class EnterParameters(Parameters, frozen=True):
    pass


class ExitParameters(Parameters, frozen=True):
    plan: Annotated[str, Meta(min_length=1)]


class AskParameters(Parameters, frozen=True):
    question: Annotated[str, Meta(min_length=1)]
    options: Annotated[tuple[str, ...], Meta(max_length=20)] = ()
    multi_select: bool = False


async def start(runtime: Runtime) -> None:
    planning = _Planning(runtime)
    add = runtime.tools.registry.add
    add(
        Tool(
            name="AskUser",
            description="Ask the user to settle a choice that is theirs. They pick from the "
            "options, or write their own answer.",
            parameters=AskParameters,
            run=planning.ask,
            access=lambda given: Access(one_line(given.question)),
            internal=True,
        )
    )
    add(
        Tool(
            name="EnterPlanMode",
            description="Only read from now on, to agree on a plan before a large or risky change.",
            parameters=EnterParameters,
            run=planning.enter,
            access=lambda _given: Access(""),
            internal=True,
        )
    )
    add(
        Tool(
            name="ExitPlanMode",
            description="Put a plan, in Markdown, to the user. Their approval ends plan mode.",
            parameters=ExitParameters,
            run=planning.propose,
            access=lambda given: Access(_title(given.plan)),
            internal=True,
        )
    )


class _Planning:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def ask(self, given: AskParameters, _call: Invocation) -> ToolResult:
        approvals = self._runtime.approvals
        if not approvals.can_ask(QuestionRequest):
            raise ToolError("Nobody is here to answer. Make the safest choice, and say which.")
        request = QuestionRequest(new_id(), given.question, list(given.options), given.multi_select)
        answer = await approvals.ask(request)
        if not answer.allow or not answer.text.strip():
            return ToolResult(f"The user did not answer. {answer.reason}".strip())
        return ToolResult(f"The user answered: {answer.text}")

    async def enter(self, _given: EnterParameters, _call: Invocation) -> ToolResult:
        if not self._runtime.approvals.can_ask(PlanRequest):
            raise ToolError("Nobody is here to approve a plan. Go on without plan mode.")
        self._runtime.set_mode("plan")
        return ToolResult("Plan mode is on.")

    async def propose(self, given: ExitParameters, _call: Invocation) -> ToolResult:
        runtime = self._runtime
        if runtime.mode != "plan":
            raise ToolError("Plan mode is off, so there is nothing to approve. Go on.")
        path = await self._saved(given.plan)
        if not runtime.approvals.can_ask(PlanRequest):
            return ToolResult("Nobody is here to approve it. End with the plan as your answer.")
        answer = await runtime.approvals.ask(PlanRequest(new_id(), given.plan, path))
        if not answer.allow and answer.reason:
            return ToolResult(f"Not approved yet. Revise it for this feedback: {answer.reason}")
        if not answer.allow:
            return ToolResult("The user rejected the plan. Stop, and wait for their next message.")
        earlier = runtime.mode_before_plan
        runtime.set_mode("acceptEdits" if answer.always and earlier == "default" else earlier)
        return ToolResult(f"Approved. Carry it out. {answer.reason}".strip())

    async def _saved(self, plan: str) -> str | None:
        runtime = self._runtime
        if not runtime.settings.session_persist:
            return None
        slug = "-".join(re.findall(r"[a-z0-9]+", _title(plan).lower())[:6]) or "plan"
        path = runtime.config.paths.plans / f"{time.strftime('%Y-%m-%d')}-{slug}-{new_id()[:6]}.md"
        try:
            await asyncio.to_thread(_write, path, plan)
        except OSError as error:
            runtime.warn(f"The plan could not be saved as {path}: {error.strerror}.")
            return None
        return well_formed(str(path))


def _title(plan: str) -> str:
    return one_line(plan.strip().partition("\n")[0].lstrip("# "), 80)


def _write(path: Path, plan: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(plan.rstrip("\n") + "\n", encoding="utf-8")
