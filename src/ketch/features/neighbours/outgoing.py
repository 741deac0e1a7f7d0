"""SendMessage, when it names another session."""

import asyncio
import re

from ketch.engine.runtime import Runtime
from ketch.errors import KetchError
from ketch.features.neighbours import calling
from ketch.text import one_line

# Fewer digits could be a slip for an agent's name.
_ADDRESS = re.compile(r"(?i)(?:session[ :]*)?([0-9a-f]{4,32})")
_LISTED = 20


async def send(runtime: Runtime, to: str, text: str) -> str | None:
    address = _ADDRESS.fullmatch(to)
    if address is None:
        return None
    worker = runtime.launch.worker
    sender = (_own_id(runtime), worker.address if worker else "")
    try:
        return await asyncio.to_thread(
            calling.send, runtime.config.paths, address[1], text, *sender
        )
    except calling.NotRunningError:
        return None


async def listing(runtime: Runtime) -> str:
    try:
        cards = await asyncio.to_thread(calling.running, runtime.config.paths)
    except KetchError as error:
        return f"Other sessions cannot be reached. {error}"
    others = [card.summary for card in cards if card.summary.id != _own_id(runtime)]
    named = [
        f"{each.id[:8]} ({each.project}: {one_line(each.title, 40) or 'new'})"
        for each in others[-_LISTED:]
    ]
    return f"Other running sessions, by id: {', '.join(named)}." if named else ""


def _own_id(runtime: Runtime) -> str:
    """A worker speaks for the session that it works in."""
    worker = runtime.launch.worker
    return worker.root_id if worker else runtime.conversation.id
