"""The agents that a session can give work to."""

import asyncio

from ketch.config.settings import READING_MODES
from ketch.engine.runtime import AgentProfile
from ketch.features.guides import agents, limits
from ketch.features.guides.agents import Agent
from ketch.features.guides.listing import listing
from ketch.features.guides.reading import Found, Reader


async def profile(reader: Reader, name: str) -> AgentProfile:
    return profile_of(agents.named(await _find(reader), name))


async def profiles(reader: Reader) -> list[AgentProfile]:
    return [profile_of(agent) for agent in (await _find(reader)).usable.values()]


def profile_of(agent: Agent) -> AgentProfile:
    may_write = agent.mode not in READING_MODES and limits.admits_changes(agent.limit)
    program = agent.persona.program
    model, provider = (program.model, program.provider) if program else (agent.model, None)
    return AgentProfile(agent.name, agent.description, model, may_write, agent.prompt, provider)


async def system_section(reader: Reader) -> str:
    """The person's own agents, which the Agent tool's description cannot know of."""
    found = await _find(reader)
    own = [agent for agent in found.usable.values() if agent.scope != "built-in"]
    if not own:
        return ""
    heading = "The user's own agents. Give one to Agent as subagent_type when a task fits it:"
    return f"{heading}\n{listing(own)}"


async def _find(reader: Reader) -> Found[Agent]:
    return await asyncio.to_thread(agents.find, reader)
