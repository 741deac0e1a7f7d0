"""The Harness tool."""

import asyncio
from functools import partial
from typing import Any, Literal

from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import Before
from ketch.engine.tools import Access, Decision, Invocation, Parameters, Tool, ToolResult
from ketch.errors import ToolError
from ketch.features.harness import casting, checking, loading
from ketch.features.harness.feature import Calling
from ketch.features.harness.running import Run
from ketch.features.teams.feature import REPORT_CAP_BYTES, Teams
from ketch.features.teams.tools.refusals import as_tool_errors
from ketch.text import one_line, well_formed


class HarnessParameters(Parameters, frozen=True):
    action: Literal["run", "check", "list"] = "run"
    name: str = ""
    input: str = ""


def tools(runtime: Runtime, called: Calling) -> list[Tool[Any]]:
    async def act(given: HarnessParameters, _call: Invocation) -> ToolResult:
        with as_tool_errors():
            if given.action == "run":
                return await _run(runtime, given, called)
            assert runtime.seams.find_agent is not None
            reports = await checking.check_all(runtime.config, given.name, runtime.seams.find_agent)
        if given.action == "check" and reports:
            return ToolResult(
                "\n\n".join(map(str, reports)), any(each.problems for each in reports)
            )
        return ToolResult(f"{checking.listing(reports)}\n\nAgents:\n{await _agents(runtime)}")

    tool = Tool(
        name="Harness",
        description="Run a harness, a declared graph of agents' steps, by name and with an input. "
        "An unfinished run goes on where it stopped. check finds faults; list names the harnesses "
        "and the agents.",
        parameters=HarnessParameters,
        run=act,
        access=lambda given: Access(
            one_line(f"{given.action} {given.name} {given.input}"), aliases=[given.name]
        ),
        internal=True,
        cap_bytes=REPORT_CAP_BYTES,
    )
    # After the hooks, which may name another harness, and cannot answer a rule's question.
    runtime.tools.add_before(Before.HOOKS, partial(_ask_about_agents, runtime))
    return [tool]


async def _ask_about_agents(runtime: Runtime, call: Invocation) -> None:
    given = call.arguments
    if not isinstance(given, HarnessParameters) or given.action != "run":
        return
    with as_tool_errors():
        harness = await asyncio.to_thread(loading.named, runtime.config, given.name)
    rule = casting.rule_that_asks(runtime, harness)
    if rule and (call.decision is None or call.decision.behavior != "deny"):
        call.decision = Decision("ask", "rule", f"an agent that it starts matches the rule {rule}")


async def _run(runtime: Runtime, given: HarnessParameters, called: Calling) -> ToolResult:
    harness = await asyncio.to_thread(loading.named, runtime.config, given.name)
    if not (harness.is_for_model or called.is_under_way):
        raise ToolError(f"Only the user can start {harness.name}, with /{harness.name}.")
    casts = await casting.cast_all(runtime, harness)
    teams: Teams = runtime.services[Teams]
    crew = await teams.crew()
    run = await Run.open(crew, harness, casts, well_formed(given.input).strip(), called)
    outcome = await run.to_end()
    return ToolResult(outcome.text, is_error=not outcome.is_finished)


async def _agents(runtime: Runtime) -> str:
    assert runtime.seams.list_agents is not None
    return "\n".join(
        f"- {a.name}: {one_line(a.description)}" for a in await runtime.seams.list_agents()
    )
