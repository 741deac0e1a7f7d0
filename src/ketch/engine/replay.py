"""A stored conversation as the events that made it, so that a front end needs one way to draw."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from ketch.engine import events
from ketch.engine.entries import (
    CallResult,
    Entry,
    Envelope,
    ModelReply,
    Note,
    UserInput,
    decode,
    live_entries,
)
from ketch.llm.messages import Image, Message, Text, Thinking, ToolCall
from ketch.store.ledger import Ledger

_TELLING_ARGUMENTS = (
    *("command", "file_path", "pattern", "question", "task_id", "query", "name"),
    *("subject", "taskId", "to", "description"),
)


def as_events(entries: Sequence[Entry], session_id: str) -> Iterator[events.Event]:
    live = live_entries(entries)
    results = {entry.call_id: entry for entry in live if isinstance(entry, CallResult)}
    for entry in live:
        if isinstance(entry, UserInput):
            images = sum(isinstance(block, Image) for block in entry.blocks)
            yield events.TurnStarted(session_id, "", Message("user", entry.blocks).text, images)
        elif isinstance(entry, Note) and entry.envelope is not None:
            yield mail_event(entry.envelope, entry.text)
        elif isinstance(entry, ModelReply):
            yield from _reply(entry)
            # In the order in which they were called, though they may have ended in another.
            for call in Message("assistant", entry.blocks).calls:
                yield (started := _started(call))
                result = results.get(call.id) or CallResult(call.id, "Outcome unknown.", True)
                outcome = (result.text, result.is_error, result.diff)
                yield events.ToolFinished(call.id, started.tool, *outcome)


async def stored_events(ledger: Ledger, session_id: str, latest: int) -> list[events.Event]:
    """Of a session that is not open here, from its latest entries."""
    stored = await ledger.entries(session_id)

    def replayed() -> list[events.Event]:
        live = live_entries([decode(each.body) for each in stored])
        return list(as_events(live[-latest:], session_id))

    return await asyncio.to_thread(replayed)


def mail_event(envelope: Envelope, wrapped: str) -> events.MailReceived:
    text = wrapped.partition("\n")[2].rpartition("\n")[0]
    return events.MailReceived(envelope.sender, envelope.kind, envelope.summary, text)


def _reply(reply: ModelReply) -> Iterator[events.Event]:
    for block in reply.blocks:
        if isinstance(block, Thinking):
            yield events.ThinkingDelta(block.text)
        elif isinstance(block, Text):
            yield events.TextDelta(block.text)
    message = Message("assistant", reply.blocks)
    yield events.ReplyFinished(message.text, len(message.calls), reply.usage, reply.cost_usd)


def _started(call: ToolCall) -> events.ToolStarted:
    try:
        given = msgspec.json.decode(call.arguments, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return events.ToolStarted(call.id, call.name, {}, "")
    name = call.name
    if name == "Gateway" and given.get("op") == "call" and isinstance(given.get("args"), dict):
        name, given = str(given.get("name")), given["args"]
    summary = next((str(given[key]) for key in _TELLING_ARGUMENTS if key in given), "")
    return events.ToolStarted(call.id, name, given, summary)
