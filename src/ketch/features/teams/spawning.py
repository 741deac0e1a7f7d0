"""From what is asked for to agents and teams in the books. The supervisor then starts them."""

import asyncio
from collections.abc import Sequence
from functools import partial

import msgspec

from ketch.config import rules
from ketch.config.rule_matching import matches_text
from ketch.config.rules import Rule
from ketch.engine import git, policies, profiles
from ketch.engine.runtime import AgentProfile, Runtime
from ketch.errors import KetchError, ToolError
from ketch.features.teams import scratch, standing, templates
from ketch.features.teams.backends.choosing import FLEET, IN_PROCESS, backend_for
from ketch.features.teams.books import hiring
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import Agent, Team
from ketch.features.teams.books.tasks import TaskEditor
from ketch.features.teams.crew import Crew
from ketch.features.teams.feature import SpawnParameters, Teams
from ketch.features.teams.templates import Member, Template
from ketch.llm.endpoint import Endpoint
from ketch.store.ledger import new_id
from ketch.text import one_line, well_formed

DEFAULT_TYPE = "general-purpose"
_DEFAULT_TEAM = "team"


async def spawn(crew: Crew, given: SpawnParameters, is_teammate: bool, call_id: str = "") -> Agent:
    """With a `call_id`, that call waits for its result."""
    runtime = crew.runtime
    if is_teammate and not given.name:
        raise ToolError("A teammate needs a name.")
    name = templates.require_name(given.name, "member") if given.name else ""
    listed = await crew.desk.read(partial(_on_roster, crew.id, given)) if is_teammate else None
    agent_type = given.subagent_type or (listed.type if listed else DEFAULT_TYPE)
    is_as_listed = listed is not None and agent_type.lower() == listed.type.lower()
    model = given.model or (listed.wanted_model if listed and is_as_listed else None)
    agent = await describe_if_allowed(runtime, Member(name, agent_type, model), is_teammate)
    if given.isolation and not git.is_repository(runtime.workspace):
        raise ToolError("A worktree needs a git repository. Leave isolation out.")
    agent.is_isolated |= bool(given.isolation)
    agent.state = "new" if given.prompt.strip() or given.task_ids else "idle"
    agent.description = one_line(well_formed(given.description or given.prompt), 80)
    agent.needs_plan, agent.call_id = given.mode == "plan", call_id

    def enter(books: Books) -> Agent:
        hired = agent
        if not is_teammate:
            hiring.add(books, agent, None)
        elif listed := _on_roster(crew.id, given, books):
            hired = hiring.take_place_of(books, listed, agent)
        else:
            hiring.add(books, agent, _team_for(books, crew.id, given))
        books.set_prompt(hired, given.prompt)
        _link_tasks(books, hired, given.task_ids)
        return hired

    if given.task_ids:
        await crew.advance_line()
    return await crew.desk.change(enter)


async def create_team(crew: Crew, name: str, members: Sequence[Member], about: str = "") -> str:
    """Returns its roster. No member is started until it has work."""
    runtime, name = crew.runtime, templates.require_name(name, "team")
    agents = await _all_described(runtime, members)

    def enter(books: Books) -> tuple[Team, str]:
        team = hiring.create_team(books, crew.id, name, about)
        for agent in agents:
            hiring.add(books, agent, team)
        return team, standing.roster(books, team, runtime.config.paths)

    team, roster = await crew.desk.change(enter)
    await scratch.open_for(runtime, crew.desk.root, [team])
    return roster


async def lead_from_template(teams: Teams, template: Template) -> str:
    """For the person. A session that leads that team already goes on with it."""
    runtime = teams.runtime
    await _all_described(runtime, template.members)
    crew = await teams.crew()
    await teams.list_tools()
    name = template.name.lower()
    if not any(t.name == name for t in await crew.desk.read(lambda b: b.teams_led_by(crew.id))):
        roster = await create_team(crew, name, template.members, template.description)
        runtime.tell_model(f"The user has given you this team, which is ready for tasks. {roster}")
    return name


async def plan_team(teams: Teams, name: str) -> None:
    """For --team. It is checked now, and made with the first turn, as nothing is stored before."""
    runtime = teams.runtime
    template = await asyncio.to_thread(templates.named, runtime.config, name)
    await _all_described(runtime, template.members)
    is_made = False

    async def make() -> None:
        nonlocal is_made
        if not is_made:
            await lead_from_template(teams, template)
            is_made = True

    runtime.seams.turn_openers.append(make)


async def _all_described(runtime: Runtime, members: Sequence[Member]) -> list[Agent]:
    agents = []
    for member in members:
        name = templates.require_name(member.name, "member")
        try:
            agents.append(
                await describe_if_allowed(runtime, msgspec.structs.replace(member, name=name), True)
            )
        except KetchError as error:
            raise type(error)(f"The member {name}: {error}") from error
    return agents


async def describe_if_allowed(runtime: Runtime, member: Member, is_teammate: bool) -> Agent:
    _require_allowed(runtime, member.subagent_type)
    return await describe(runtime, member, is_teammate)


async def describe(runtime: Runtime, member: Member, is_teammate: bool) -> Agent:
    """An agent that is not in the books yet."""
    limits = list(runtime.tools.registry.limits.values())
    assert runtime.seams.find_agent is not None
    profile = await runtime.seams.find_agent(member.subagent_type)
    backend = await asyncio.to_thread(backend_for, runtime, is_teammate)
    if backend == FLEET and profile.provider is not None:
        backend = IN_PROCESS  # another vendor's program runs on the person's own login
    worker, agent_id = runtime.launch.worker, new_id()
    is_in_git = git.is_repository(runtime.workspace)
    return Agent(
        id=agent_id,
        parent=runtime.conversation.id,
        depth=worker.depth + 1 if worker else 1,
        name=member.name,
        type=profile.name,
        model=await _model_for(runtime, member.model, profile),
        wanted_model=member.model,
        advisor=member.advisor,
        board=agent_id,
        may_write=profile.may_write,
        limits=limits,
        backend=backend,
        state="idle",
        is_isolated=is_teammate and profile.may_write and is_in_git,
    )


def rule_about(runtime: Runtime, agent_type: str) -> Rule | None:
    return rules.deciding(rules.by_layer(runtime.config), partial(_is_about, agent_type))


def _is_about(agent_type: str, rule: Rule) -> bool:
    return rule.names("Agent") and matches_text(rule, [agent_type.lower()])


def _require_allowed(runtime: Runtime, agent_type: str) -> None:
    """A team's members are no calls of their own, so the rules on Agent are tried here too."""
    matches = partial(_is_about, agent_type)
    rule = rule_about(runtime, agent_type)
    if rule is not None and rule.behavior == "deny":
        raise ToolError(f"{agent_type} is not started, as it is denied by {rule}.")
    for limit in runtime.tools.registry.limits.values():
        is_admitted = limit.only is None or any(map(matches, limit.only))
        if not is_admitted or any(map(matches, limit.refused)):
            raise ToolError(f"{agent_type} is not started, as {limit.source} does not allow that.")


async def _model_for(runtime: Runtime, asked: str | None, profile: AgentProfile) -> str:
    """One that is asked for must work. The agent file's gives way to the one in use."""
    asked = None if asked == "inherit" else asked or profile.model
    if profile.provider is not None:  # only its program knows its models
        return profiles.endpoint_of(profile.provider, asked or profile.model).name
    in_use = runtime.endpoint if runtime.persona.program is None else None
    if asked is None:
        return (in_use or await _usual_endpoint(runtime)).name
    try:
        endpoint = await runtime.models.resolve(asked, in_use)
        policies.require_known_price(runtime.settings.max_budget, endpoint)
    except KetchError as error:
        if asked != profile.model:
            raise ToolError(str(error)) from error
        endpoint = in_use or await _usual_endpoint(runtime)
        runtime.warn(f"{profile.name} runs on {endpoint.name}, not {asked}. {error}")
    return endpoint.name


async def _usual_endpoint(runtime: Runtime) -> Endpoint:
    """For an agent whose parent another program runs. The flags name that program's model."""
    named = [layer.values.get("model") for layer in runtime.config.layers[:-1]]
    return await runtime.models.resolve(next(filter(None, reversed(named)), ""))


def _on_roster(lead: str, given: SpawnParameters, books: Books) -> Agent | None:
    """A member of that name that has not been given anything yet."""
    if not books.teams_led_by(lead):
        return None
    members = books.members(books.team_named(lead, given.team_name).id)
    unused = (each for each in members if each.state == "idle" and not each.has_begun)
    return next((each for each in unused if each.name == given.name.lower()), None)


def _team_for(books: Books, lead: str, given: SpawnParameters) -> Team:
    if books.teams_led_by(lead):
        return books.team_named(lead, given.team_name)
    name = templates.require_name(given.team_name or _DEFAULT_TEAM, "team")
    return hiring.create_team(books, lead, name)


def _link_tasks(books: Books, agent: Agent, task_ids: Sequence[str | int]) -> None:
    if not task_ids:
        return
    board = books.board_of(agent.parent)
    agent.board = board.id
    editor = TaskEditor(books, agent.parent)
    linked = [editor.link_to(agent, each) for each in task_ids]
    if agent.call_id and next(board.ready(agent.id), None) is None:
        raise ToolError(
            f"Task {linked[0].number} is blocked, so this call would wait for ever. "
            "Finish its blockers first, or set run_in_background."
        )
