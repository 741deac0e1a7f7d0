"""A session as a file for another machine. It holds what was said, and no state or rights."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

import msgspec

from ketch.config.encoding import detect
from ketch.engine.entries import (
    CallResult,
    Entry,
    ModelReply,
    Note,
    TurnBegan,
    UserInput,
    live_entries,
)
from ketch.errors import UsageError
from ketch.llm.messages import Block, Image, Message, Text, ToolCall, Usage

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
    live = live_entries(entries)
    # A secret that is recognised by its label anywhere is then known everywhere, earlier too.
    for entry in live:
        _portable(entry, redact)
    kept = [portable for entry in live if (portable := _portable(entry, redact))]
    shared = Shared(format="ketch-session", version=1, title=redact(title), entries=kept)
    return msgspec.json.encode(shared) + b"\n"


def unpack(data: bytes, source: str) -> tuple[str, list[Entry]]:
    """The title and the entries of a shared file."""
    try:
        shared = msgspec.json.decode(_as_text(data), type=Shared)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise UsageError(
            f"{source} is not a file from /share that this ketch reads: {error}."
        ) from error
    entries = [kept for entry in shared.entries if (kept := _portable(entry, str))]
    replies = [entry for entry in entries if isinstance(entry, ModelReply)]
    calls = [block for reply in replies for block in reply.blocks if isinstance(block, ToolCall)]
    if len({call.id for call in calls}) < len(calls) or not all(map(_is_sendable, calls)):
        raise UsageError(f"{source} is damaged: a call has a bad name, or no id of its own.")
    first = next((entry for entry in entries if not isinstance(entry, TurnBegan)), None)
    if not isinstance(first, UserInput) or not Message("user", first.blocks).text.strip():
        raise UsageError(f"{source} holds no conversation.")
    return shared.title, [*entries, Note(_ARRIVAL)]


def _as_text(data: bytes) -> str:
    """An editor or PowerShell may have saved it again in another encoding."""
    encoding = detect(data)
    if encoding is None or not encoding.bom:
        return data.decode()
    return data.removeprefix(encoding.bom).decode(encoding.codec)


def _is_sendable(call: ToolCall) -> bool:
    """Providers refuse any other, and so every later request of the session."""
    has_id = re.fullmatch(r"[A-Za-z0-9_-]{1,40}", call.id)
    return bool(has_id and re.fullmatch(r"[A-Za-z0-9_-]{1,64}", call.name))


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
    # As JSON, a value has its key for a label. So its secret is known when it comes alone.
    as_written = redact(block.arguments)
    try:
        arguments = msgspec.json.encode(_values(msgspec.json.decode(block.arguments), redact))
    except (msgspec.DecodeError, RecursionError):
        return ToolCall(block.id, block.name, as_written)
    return ToolCall(block.id, block.name, arguments.decode())


def _values(value: Any, redact: Redact) -> Any:
    if isinstance(value, dict):
        return {redact(key): _values(item, redact) for key, item in value.items()}
    if isinstance(value, list):
        return [_values(item, redact) for item in value]
    return redact(value) if isinstance(value, str) else value
