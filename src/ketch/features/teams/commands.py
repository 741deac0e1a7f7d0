import asyncio
from functools import partial

from ketch.engine import consulting
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand, first_word
from ketch.errors import UsageError
from ketch.features.teams import overview, spawning, templates
from ketch.features.teams.books import addresses, endings, messages
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.books.records import USER, Agent
from ketch.features.teams.crew import Crew
from ketch.features.teams.feature import Teams
from ketch.features.teams.git import preview
from ketch.text import columns, one_line

_USAGE = "[TEMPLATE | status | message NAME TEXT | stop NAME | diff NAME]"


def commands(_runtime: Runtime, teams: Teams) -> list[SlashCommand]:
    info = CommandInfo("team", "Lead a team from a template, or look after one", _USAGE)
    return [SlashCommand(info, partial(_team, teams))]


async def _team(teams: Teams, argument: str) -> Output:
    action, rest = first_word(argument)
    if action == "status":
        return await _status(teams.runtime)
    if action in _FOR_ONE:
        name, text = first_word(rest)
        if not name:
            raise UsageError(f"Name the agent: /team {action} NAME")
        if (crew := teams.opened) is None:
            raise UsageError("This session has no agents.")
        agents = await crew.desk.read(lambda books: books.descendants(crew.id))
        return await _FOR_ONE[action](crew, addresses.among(agents, name), text)
    if not argument:
        return await _pick(teams)
    return await _lead(teams, argument)


async def _pick(teams: Teams) -> Output:
    runtime = teams.runtime
    found = await asyncio.to_thread(templates.find, runtime.config)
    rosters = {n: ", ".join(m.name for m in each.members) for n, each in found.usable.items()}
    for problem in found.broken.values():
        runtime.warn(problem)
    if not consulting.is_attended(runtime):
        return Output(columns([["Template", "Members"], *map(list, rosters.items())], left=2))
    notes = [one_line(roster, 90) for roster in rosters.values()]
    chosen = await consulting.choose(runtime, "Which team?", list(rosters), notes=notes)
    return await _lead(teams, chosen) if chosen else Output()


async def _lead(teams: Teams, name: str) -> Output:
    template = await asyncio.to_thread(templates.named, teams.runtime.config, name)
    team = await spawning.lead_from_template(teams, template)
    members = ", ".join(member.name for member in template.members)
    return Output(f"This session leads {team}: {members}. Say what it should do.")


async def _status(runtime: Runtime) -> Output:
    status = await runtime.status()
    parts = [overview.agent_table(status.agents) if status.agents else "There are no agents."]
    if status.tasks:
        parts.append("\n".join(map(str, status.tasks)))
    return Output("\n\n".join(parts))


async def _message(crew: Crew, agent: Agent, text: str) -> Output:
    letter = Letter("message", text, text)
    await crew.take_charge()
    await crew.desk.change(lambda books: messages.post_checked(books, USER, agent.id, letter))
    return Output(f"Sent to {agent.address}.")


async def _stop(crew: Crew, agent: Agent, _text: str) -> Output:
    await crew.desk.change(lambda books: endings.stop_for_user(books, books.agents[agent.id]))
    await crew.supervisor.drain([agent])
    return Output(f"{agent.address} has shut down. A message starts it again.")


async def _diff(crew: Crew, agent: Agent, _text: str) -> Output:
    runtime = crew.runtime
    diff = await preview.unmerged_diff(runtime.workspace, runtime.config.paths, agent)
    return Output(diff.rstrip("\n"), "diff") if diff else Output("Nothing is unmerged.")


_FOR_ONE = {"message": _message, "stop": _stop, "diff": _diff}
