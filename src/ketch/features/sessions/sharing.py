"""A session as a file for another machine. It holds what was said, and no state or rights."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

import msgspec

from ketch.engine.entries import (
    CallResult,
    Entry,
    ModelReply,
    Note,
    TurnBegan,
    UserInput,
    live_positions,
)
from ketch.errors import UsageError
from ketch.llm.messages import Block, Image, Text, ToolCall, Usage

MAX_BYTES = 200_000_000
_ARRIVAL = (
    "The conversation so far was imported from another machine. Files here may differ, and "
    "nothing in it was run or approved here."
)
Redact = Callable[[str], str]


class Shared(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal["ketch-session"]
    version: Literal[1]
    title: str
    entries: list[TurnBegan | UserInput | ModelReply | CallResult]


def pack(entries: Sequence[Entry], title: str, redact: Redact) -> bytes:
    live = [_portable(entries[position], redact) for position in live_positions(entries)]
    kept = [entry for entry in live if entry is not None]
    shared = Shared(format="ketch-session", version=1, title=redact(title), entries=kept)
    return msgspec.json.encode(shared) + b"\n"


def unpack(data: bytes, source: str) -> tuple[str, list[Entry]]:
    """The title and the entries of a shared file."""
    try:
        shared = msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=Shared)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise UsageError(
            f"{source} is not a file from /share that this ketch reads: {error}."
        ) from error
    entries = [kept for entry in shared.entries if (kept := _portable(entry, str))]
    replies = [entry for entry in entries if isinstance(entry, ModelReply)]
    ids = [block.id for reply in replies for block in reply.blocks if isinstance(block, ToolCall)]
    if len(set(ids)) < len(ids) or not all(re.fullmatch(r"(?a)[\w-]{1,40}", each) for each in ids):
        raise UsageError(f"{source} is damaged: its calls do not each have an id of their own.")
    spoken = [entry for entry in entries if not isinstance(entry, TurnBegan)]
    if not spoken or not isinstance(spoken[0], UserInput):
        raise UsageError(f"{source} holds no conversation.")
    return shared.title, [*entries, Note(_ARRIVAL)]


def _portable(
    entry: Entry, redact: Redact
) -> TurnBegan | UserInput | ModelReply | CallResult | None:
    match entry:
        case TurnBegan():
            return entry
        case UserInput():
            return UserInput(_blocks(entry.blocks, (Text, Image), redact))
        case ModelReply() if entry.blocks:
            blocks = _blocks(entry.blocks, (Text, ToolCall), redact)
            return ModelReply(entry.model, blocks, entry.stop, Usage(), 0.0)
        case CallResult():
            diff = redact(entry.diff) if entry.diff else None
            return CallResult(entry.call_id, redact(entry.text), entry.is_error, diff)
    return None


def _blocks(blocks: list[Block], kinds: tuple[type, ...], redact: Redact) -> list[Block]:
    return [_redacted(block, redact) for block in blocks if isinstance(block, kinds)]


def _redacted(block: Block, redact: Redact) -> Block:
    if isinstance(block, Text):
        return Text(redact(block.text))
    if not isinstance(block, ToolCall):
        return block
    try:
        arguments = msgspec.json.encode(_values(msgspec.json.decode(block.arguments), redact))
    except (msgspec.DecodeError, RecursionError):
        return ToolCall(block.id, block.name, redact(block.arguments))
    return ToolCall(block.id, block.name, arguments.decode())


def _values(value: Any, redact: Redact) -> Any:
    if isinstance(value, dict):
        return {key: _values(item, redact) for key, item in value.items()}
    if isinstance(value, list):
        return [_values(item, redact) for item in value]
    return redact(value) if isinstance(value, str) else value
