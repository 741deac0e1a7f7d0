"""A stored conversation as the events that made it, so that a front end needs one way to draw."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from ketch.engine import events
from ketch.engine.entries import CallResult, Entry, ModelReply, UserInput, live_positions
from ketch.llm.messages import Image, Message, Text, Thinking, ToolCall

_TELLING_ARGUMENTS = ("command", "file_path", "pattern", "question", "task_id", "query", "name")


def as_events(entries: Sequence[Entry], session_id: str) -> Iterator[events.Event]:
    calls: dict[str, events.ToolStarted] = {}
    for position in live_positions(entries):
        match entry := entries[position]:
            case UserInput():
                images = sum(isinstance(block, Image) for block in entry.blocks)
                yield events.TurnStarted(session_id, "", Message("user", entry.blocks).text, images)
            case ModelReply():
                yield from _reply(entry)
                calls |= {b.id: _started(b) for b in entry.blocks if isinstance(b, ToolCall)}
            case CallResult() if entry.call_id in calls:
                yield (started := calls.pop(entry.call_id))
                outcome = (entry.text, entry.is_error, entry.diff)
                yield events.ToolFinished(entry.call_id, started.tool, *outcome)
    for started in calls.values():
        yield started
        yield events.ToolFinished(started.call_id, started.tool, "Outcome unknown.", is_error=True)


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
