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
    Rewind,
    UserInput,
    decode,
    live_entries,
)
from ketch.llm.messages import Image, Message, Text, Thinking, ToolCall
from ketch.store.ledger import Ledger

_READ_AT_ONCE = 120
_UNKNOWN = "Outcome unknown."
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
                result = results.get(call.id) or CallResult(call.id, _UNKNOWN, True)
                outcome = (result.text, result.is_error, result.diff)
                yield events.ToolFinished(call.id, started.tool, *outcome)


def is_unknown_outcome(event: events.Event) -> bool:
    """Whether it stands in for a result that is not stored."""
    return isinstance(event, events.ToolFinished) and event.text == _UNKNOWN


class Page(msgspec.Struct, frozen=True):
    events: list[events.Event]
    # How many entries come before it.
    start: int


async def stored_page(
    ledger: Ledger, session_id: str, messages: int, before: int | None = None
) -> Page:
    """The latest messages among the first `before` entries. It reads no more than those."""
    count = await ledger.count_entries(session_id)
    at = count if before is None else min(before, count)
    latest_first: list[Entry] = []
    while at > 0 and messages > 0:
        bodies = await ledger.bodies(session_id, max(0, at - _READ_AT_ONCE), at)
        if not bodies:
            break  # it has just been deleted
        for entry in await asyncio.to_thread(list, map(decode, reversed(bodies))):
            if isinstance(entry, Rewind) and entry.keep is not None:
                at = min(entry.keep, at - 1)
                break
            at -= 1
            latest_first.append(entry)
            messages -= isinstance(entry, UserInput | ModelReply)
            if messages == 0:
                break
    return Page(await asyncio.to_thread(list, as_events(latest_first[::-1], session_id)), at)


async def stored_events(ledger: Ledger, session_id: str, messages: int) -> list[events.Event]:
    return (await stored_page(ledger, session_id, messages)).events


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
