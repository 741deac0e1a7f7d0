"""Agent and SpawnTeammate, and what TaskOutput and TaskStop do when they name an agent."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from ketch.engine.tools import Invocation, ToolResult
from ketch.errors import ToolError
from ketch.features.teams import spawning
from ketch.features.teams.books import addresses, endings
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import Agent
from ketch.features.teams.crew import Crew
from ketch.features.teams.feature import AgentParameters, SpawnParameters, Teams
from ketch.features.teams.tools.refusals import as_tool_errors

_WAKES_YOU = "Its report comes as mail. To wait for it, end your reply."


async def start_agent(teams: Teams, given: AgentParameters, call: Invocation) -> ToolResult:
    if given.team_name:
        return await spawn_teammate(teams, given, call)
    crew = await teams.crew()
    with as_tool_errors():
        agent = await spawning.spawn(crew, given, False, "" if given.run_in_background else call.id)
    if given.run_in_background:
        return ToolResult(f"{_started(agent)} {_WAKES_YOU}")
    try:
        return await _result(crew, agent, call.id)
    except asyncio.CancelledError:
        await crew.desk.change(lambda books: endings.shut_down(books, books.agents[agent.id]))
        raise


async def spawn_teammate(teams: Teams, given: SpawnParameters, _call: Invocation) -> ToolResult:
    with as_tool_errors():
        agent = await spawning.spawn(await teams.crew(), given, is_teammate=True)
    return ToolResult(
        f"{_started(agent)} {_WAKES_YOU}" if agent.status != "idle" else _started(agent)
    )


def _started(agent: Agent) -> str:
    states = {
        "slot": "starts when a place is free (maxAgents)",
        "tasks": "starts when its tasks are unblocked",
        "": "has started" if agent.state == "busy" else "is idle, and ready for tasks",
    }
    return f"{agent.address} {states[agent.waits_for]}."


async def _result(crew: Crew, agent: Agent, call_id: str) -> ToolResult:
    def is_over(books: Books) -> bool:
        now = books.agents[agent.id]
        return now.call_id != call_id or now.is_out or now.status == "idle"

    await crew.waiting.until(is_over)
    letters, agent = await crew.desk.read(lambda b: (b.mail.waiting(crew.id), b.agents[agent.id]))
    if agent.is_through:
        await crew.supervisor.await_end([agent])
    for letter in letters:
        if letter.call_id == call_id:
            text = letter.text or "It ended without a word."
            return ToolResult(text, is_error=letter.kind == "failure")
    await crew.desk.change(lambda books: setattr(books.agents[agent.id], "call_id", ""))
    return ToolResult(
        f"{agent.name} is {agent.status}, and goes on in the background. See its mail."
    )


async def take_job_calls(crew: Crew, call: Invocation) -> None:
    """A stage. Models reach for the tools of background jobs with an agent's name too."""
    runs = {"TaskOutput": _await_agent, "TaskStop": _stop_agent}
    if call.tool.name not in runs:
        return
    with suppress(ToolError):  # it names a job, or nothing
        agent = addresses.among(await crew.children(), call.arguments.task_id)
        run = partial(runs[call.tool.name], crew, agent)
        call.tool = msgspec.structs.replace(call.tool, run=run)


async def _await_agent(crew: Crew, agent: Agent, given: Any, _call: Invocation) -> ToolResult:
    def has_news(books: Books) -> bool:
        return books.agents[agent.id].state not in ("busy", "new") or books.mail.would_wake(crew.id)

    await crew.release_tasks(only_owned=False)
    with suppress(TimeoutError):
        async with asyncio.timeout(given.timeout / 1000 if given.block else 0):
            await crew.waiting.until(has_news)
    status = await crew.desk.read(lambda books: books.agents[agent.id].status)
    return ToolResult(f"[{agent.name} is {status}. What it reports comes as mail.]")


async def _stop_agent(crew: Crew, agent: Agent, _given: Any, _call: Invocation) -> ToolResult:
    released = await crew.desk.change(lambda b: endings.shut_down(b, b.agents[agent.id]))
    await crew.supervisor.drain([agent])
    return ToolResult(f"[{agent.name} has shut down.] {released}".strip())
