"""SendMessage, when it names another session."""

import asyncio
import re

from ketch.config.settings import READING_MODES, PermissionMode
from ketch.engine.events import ApprovalRequest
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError, ToolError
from ketch.features.neighbours import calling
from ketch.store.ledger import new_id
from ketch.text import one_line, well_formed

# Fewer digits could be a slip for an agent's name.
_ADDRESS = re.compile(r"(?i)(?:session[ :]*)?([0-9a-f]{4,32})")
_LISTED = 20


async def send(runtime: Runtime, to: str, text: str) -> str | None:
    address = _ADDRESS.fullmatch(to)
    if address is None:
        return None
    try:
        return await _deliver(runtime, address[1], text, _widest_unasked(runtime))
    except calling.NotRunningError:
        return None
    except calling.WiderError as wider:
        await _require_approval(runtime, text, wider)
        return await _deliver(runtime, wider.card.summary.id, text, wider.card.mode)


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


async def _deliver(runtime: Runtime, to: str, text: str, widest: PermissionMode) -> str:
    worker = runtime.launch.worker
    sender = (_own_id(runtime), worker.address if worker else "")
    return await asyncio.to_thread(calling.send, runtime.config.paths, to, text, *sender, widest)


def _widest_unasked(runtime: Runtime) -> PermissionMode:
    """Anyone may write to a session in the default mode, since that asks before each change."""
    limits = runtime.tools.registry.limits.values()
    is_limited = any(each.only is not None or each.refused or each.asked for each in limits)
    return "default" if is_limited or runtime.mode in READING_MODES else runtime.mode


async def _require_approval(runtime: Runtime, text: str, wider: calling.WiderError) -> None:
    reason = f"{wider}, with more rights than the sender has"
    if not runtime.approvals.can_ask(ApprovalRequest):
        runtime.turn.lacked_approval = True
        raise ToolError(f"Not sent: {reason}, and nobody is here to approve that.")
    receiver = wider.card.summary
    given = {"to": receiver.id[:8], "message": well_formed(text)}
    summary = f"session {receiver.id[:8]} in {receiver.project}: {given['message']}"
    request = ApprovalRequest(new_id(), new_id(), "SendMessage", given, summary, reason)
    answer = await runtime.approvals.ask(request)
    if not answer.allow:
        raise ToolError(f"Not sent: the user declined. {well_formed(answer.reason)}".strip())


def _own_id(runtime: Runtime) -> str:
    """A worker speaks for the session that it works in."""
    worker = runtime.launch.worker
    return worker.root_id if worker else runtime.conversation.id
