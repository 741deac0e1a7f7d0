"""TeamCreate, InstantiateTeam, SaveTeamTemplate and TeamDelete."""

import asyncio
from typing import Annotated

from msgspec import Meta

from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Invocation, Parameters
from ketch.engine.worktrees import Worktree
from ketch.errors import ToolError
from ketch.features.teams import scratch, spawning, templates
from ketch.features.teams.books import hiring
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import Agent, Team
from ketch.features.teams.crew import Crew
from ketch.features.teams.templates import Member
from ketch.features.teams.tools.refusals import as_tool_errors

_HOW = (
    "Give members work with TaskCreate (subject, description, owner, blockedBy) or SpawnTeammate "
    "(name, prompt). To wait for their mail, end your reply."
)


class MemberParameters(Parameters, frozen=True):
    name: str
    subagent_type: str = spawning.DEFAULT_TYPE
    model: str = ""


class CreateParameters(Parameters, frozen=True):
    name: str
    members: Annotated[tuple[MemberParameters, ...], Meta(max_length=hiring.MAX_MEMBERS)] = ()
    description: str = ""


class TemplateParameters(Parameters, frozen=True):
    name: str
    team_name: str = ""


class SaveParameters(TemplateParameters, frozen=True):
    description: str = ""


class DeleteParameters(Parameters, frozen=True):
    name: str = ""


async def name_members(runtime: Runtime, call: Invocation) -> None:
    """A stage, so that a rule such as Agent(devops) matches a call that would hire one."""
    match given := call.arguments:
        case CreateParameters():
            kinds = [member.subagent_type for member in given.members]
        case TemplateParameters() if call.tool.name == "InstantiateTeam":
            with as_tool_errors():
                template = await asyncio.to_thread(templates.named, runtime.config, given.name)
            kinds = [member.subagent_type for member in template.members]
        case _:
            return
    call.access = Access(call.access.summary, aliases=[kind.lower() for kind in kinds])


async def create(crew: Crew, given: CreateParameters) -> str:
    members = [Member(m.name, m.subagent_type, m.model or None) for m in given.members]
    return _with_advice(
        crew, await spawning.create_team(crew, given.name, members, given.description)
    )


async def instantiate(crew: Crew, given: TemplateParameters) -> str:
    template = await asyncio.to_thread(templates.named, crew.runtime.config, given.name)
    name = given.team_name or template.name
    roster = await spawning.create_team(crew, name, template.members, template.description)
    return _with_advice(crew, roster)


async def save(crew: Crew, given: SaveParameters) -> str:
    def read(books: Books) -> tuple[Team, list[Agent]]:
        team = books.team_named(crew.id, given.team_name)
        return team, books.members(team.id)

    team, agents = await crew.desk.read(read)
    if not agents:
        raise ToolError(f"{team.name} has no members to save.")
    members = [Member(each.name, each.type, each.wanted_model, each.advisor) for each in agents]
    paths, about = crew.runtime.config.paths, given.description or team.description
    return f"Saved as {await asyncio.to_thread(templates.save, paths, given.name, about, members)}."


async def delete(crew: Crew, given: DeleteParameters) -> str:
    def disband(books: Books) -> tuple[Team, list[Agent]]:
        team = books.team_named(crew.id, given.name)
        if not given.name and len(books.teams_led_by(crew.id)) > 1:
            names = ", ".join(each.name for each in books.teams_led_by(crew.id))
            raise ToolError(f"Name the team to delete: {names}.")
        return team, hiring.delete_team(books, team)

    def with_their_agents(books: Books) -> list[Agent]:
        agents = []
        for member in books.members(team.id):
            agents += [member, *books.descendants(member.id)]
        return agents

    team, members = await crew.desk.change(disband)
    paths, lines = crew.runtime.config.paths, [f"The team {team.name} is deleted."]
    await crew.supervisor.drain(members)
    for member in await crew.desk.read(with_their_agents):
        if obstacle := member.worktree and await crew.supervisor.tidy(member.id):
            worktree = Worktree.named(member.worktree, paths)
            lines.append(
                f"{member.name}'s worktree is kept, as {obstacle}: {worktree.path}, on the branch "
                f"{worktree.branch}. MergeWork {member.name} still works."
            )
    await crew.supervisor.tidy_line()
    lines.append(await asyncio.to_thread(scratch.remove_if_empty, paths, crew.desk.root, team))
    return "\n".join(filter(None, lines))


def _with_advice(crew: Crew, roster: str) -> str:
    is_briefed = crew.runtime.is_of_team and crew.runtime.launch.worker is None
    return roster if is_briefed else f"{roster}\n{_HOW}"
