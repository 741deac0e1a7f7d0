"""A prompt that starts with the @name of one of the session's agents goes to that agent."""

import asyncio
from pathlib import Path

from ketch.engine.slash import first_word
from ketch.errors import UsageError
from ketch.frontends import typed
from ketch.frontends.tui import items
from ketch.frontends.tui.draw import blocks
from ketch.frontends.tui.prompt.draft import Message
from ketch.frontends.tui.tab import Tab
from ketch.frontends.tui.team import lines


def names(tab: Tab) -> set[str]:
    return {name for agent in tab.roster.agents for name in (agent.name, agent.id)}


def notes(tab: Tab) -> dict[str, str]:
    """For completion."""
    roster = tab.roster
    return {
        roster.name_of(agent.id): f"{lines.status_of(agent)} · {agent.team or agent.type}"
        for agent in roster.agents
    }


async def send_to_agent(tab: Tab, message: Message, cwd: Path) -> bool:
    """False if it is for the session itself."""
    name = await asyncio.to_thread(typed.addressee, message.typed, cwd, names(tab))
    if name is None:
        return False
    if message.images:
        raise UsageError(f"{name} takes only text. Name the image's file instead.")
    finished = await tab.command(f"/team message {name} {first_word(message.text)[1]}")
    if finished.error is not None:
        raise UsageError(finished.error)
    # It is no part of this conversation, so it is nothing to pin or to go back to.
    said = blocks.of_text(message.text, lead="› ", is_filled=True)
    tab.timeline.add(items.Fixed([*said, *blocks.of_text(finished.text, "muted")]))
    return True
