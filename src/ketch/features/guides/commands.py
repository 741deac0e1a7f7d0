import asyncio
from functools import partial

from ketch.engine import consulting
from ketch.engine.events import MAIN_AGENT
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.errors import UsageError
from ketch.features.guides import filling, reports, skills
from ketch.features.guides.feature import Guides
from ketch.features.guides.library import Library
from ketch.features.guides.skills import Skill
from ketch.text import one_line

_NEXT = "--next"
_SUMMARY_WIDTH = 100


def commands(runtime: Runtime, guides: Guides) -> list[SlashCommand]:
    agent = CommandInfo("agent", "Choose the agent that leads", "[NAME]", needs_idle=True)
    agents = CommandInfo("agents", "List the agents", is_panel=True)
    listing = CommandInfo("skills", "List the skills and command templates", is_panel=True)
    return [
        SlashCommand(agent, partial(_agent, runtime, guides)),
        SlashCommand(agents, partial(_agents, guides)),
        SlashCommand(listing, partial(_skills, guides)),
    ]


async def of_files(library: Library) -> list[SlashCommand]:
    """The person's own come before the built-in ones, and so win on a name."""
    found = await library.scan(with_built_in=True)
    templates = await asyncio.to_thread(skills.templates, library.reader)
    library.report(templates)
    runs = [(skill, _call_skill) for skill in found.usable.values() if skill.is_for_person]
    runs += [(template, _fill_in) for template in templates.usable.values()]
    runs.sort(key=lambda pair: ("project", "home", "built-in").index(pair[0].scope))
    return [SlashCommand(_info(skill), partial(run, library, skill)) for skill, run in runs]


def _info(skill: Skill) -> CommandInfo:
    usage = one_line(skill.argument_hint, 40) or "[ARGUMENTS]"
    summary = one_line(skill.description, _SUMMARY_WIDTH)
    return CommandInfo(skill.name.lower(), summary, usage, needs_idle=True)


async def _call_skill(library: Library, skill: Skill, arguments: str) -> Output:
    await library.load_for_person(skill, arguments)
    return Output(prompt=f"/{skill.name} {arguments}".strip())


async def _fill_in(library: Library, skill: Skill, arguments: str) -> Output:
    prompt = filling.filled(skill, arguments)
    if not prompt.strip():
        raise UsageError(f"/{skill.name} needs arguments.")
    await library.prepare_next_turn(skill)
    return Output(prompt=prompt)


async def _agent(runtime: Runtime, guides: Guides, name: str) -> Output:
    usable = (await guides.lead.agents()).usable
    current = runtime.persona.name or MAIN_AGENT
    if name == _NEXT:
        names = [MAIN_AGENT, *(agent.name for agent in usable.values() if not agent.is_delegate)]
        name = names[(names.index(current) + 1) % len(names)] if current in names else MAIN_AGENT
    elif not name and consulting.is_attended(runtime):
        notes = {MAIN_AGENT: "ketch as it comes"}
        notes |= {agent.name: one_line(agent.description, 70) for agent in usable.values()}
        chosen = await consulting.choose(
            runtime, "Which agent?", list(notes), notes=list(notes.values())
        )
        name = chosen or ""
    if name:
        await guides.lead.switch(name)
    return Output(f"The agent is {runtime.persona.name or MAIN_AGENT}, in {runtime.mode} mode.")


async def _agents(guides: Guides, _argument: str) -> Output:
    return Output(reports.of_agents(await guides.lead.agents()).as_markdown(), "markdown")


async def _skills(guides: Guides, _argument: str) -> Output:
    library = guides.library
    templates = await asyncio.to_thread(skills.templates, library.reader)
    report = reports.of_skills(await library.scan(with_built_in=True), templates)
    return Output(report.as_markdown(), "markdown")
