"""What the @ words of a line name in a session."""

import asyncio
from pathlib import Path

import msgspec

from ketch.api import Session, runtime_of
from ketch.engine.status import AgentStatus
from ketch.frontends import typed


class Mentioned(msgspec.Struct, frozen=True):
    files: list[str] = []
    # To add to the prompt, so that the lead hands it on.
    handover: str = ""
    # The one of the session's agents that the line is for. It may be told without the lead.
    addressee: AgentStatus | None = None


async def in_line(session: Session, text: str) -> Mentioned:
    if "@" not in text:
        return Mentioned()
    status = await session.status()
    cwd, agents = Path(status.cwd), typed.agents_by_name(status.agents)
    if name := await asyncio.to_thread(typed.addressee, text, cwd, agents):
        relay = f"\n\nPass this on to {agents[name].id} with SendMessage, and report its answer."
        return Mentioned(handover=relay, addressee=agents[name])
    files = await asyncio.to_thread(typed.mentions, text, cwd)
    config = runtime_of(session).config
    return Mentioned(files, await asyncio.to_thread(typed.handover, text, cwd, config, agents))
