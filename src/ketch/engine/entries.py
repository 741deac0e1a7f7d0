"""The entries of a session's ledger. This is a stored format: only add to it."""

from typing import Any, Literal

import msgspec

from ketch.errors import StorageError
from ketch.llm.messages import Block, Stop, ToolSpec, Usage


class _Entry(msgspec.Struct, frozen=True, tag_field="type", omit_defaults=True):
    pass


class Prefix(_Entry, frozen=True, tag="prefix"):
    """The frozen start of every request. A new one voids the reasoning before it."""

    model: str
    system: str
    tools: list[ToolSpec]


class UserInput(_Entry, frozen=True, tag="user"):
    blocks: list[Block]


class Note(_Entry, frozen=True, tag="note"):
    """Something that ketch tells the model."""

    text: str


class ModelReply(_Entry, frozen=True, tag="assistant"):
    """A reply and its cost. A reply that was thrown away has a cost and no blocks."""

    model: str
    blocks: list[Block]
    stop: Stop
    usage: Usage
    cost_usd: float | None


class CallStarted(_Entry, frozen=True, tag="call_started"):
    call_id: str


class CallResult(_Entry, frozen=True, tag="call_result"):
    call_id: str
    text: str
    is_error: bool = False
    diff: str | None = None


class Repair(_Entry, frozen=True, tag="repair"):
    """Content before this point that a provider refused, and that is no longer sent."""

    drop: Literal["reasoning", "images"]


class State(_Entry, frozen=True, tag="state"):
    """A value that a feature keeps across a resume. The model never sees it."""

    key: str
    value: Any


Entry = Prefix | UserInput | Note | ModelReply | CallStarted | CallResult | Repair | State
_DECODER: msgspec.json.Decoder[Entry] = msgspec.json.Decoder(Entry)


def encode(entry: Entry) -> str:
    return msgspec.json.encode(entry).decode()


def decode(body: str) -> Entry:
    try:
        return _DECODER.decode(body)
    except msgspec.DecodeError as error:
        raise StorageError(
            f"The session holds an entry that this ketch cannot read ({error}). Upgrade ketch."
        ) from error
