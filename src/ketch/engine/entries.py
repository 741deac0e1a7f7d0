"""The entries of a session's ledger. This is a stored format: only add to it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

import msgspec

from ketch.errors import StorageError
from ketch.llm.messages import Block, Image, Stop, ToolSpec, Usage


class _Entry(msgspec.Struct, frozen=True, tag_field="type", omit_defaults=True):
    pass


class Prefix(_Entry, frozen=True, tag="prefix"):
    """The frozen start of every request. A new one voids the reasoning before it."""

    model: str
    system: str
    tools: list[ToolSpec]
    # The model that was chosen, if `model` is its fallback. A resumed session goes back to it.
    stands_in_for: str = ""
    # The agent that leads, unless it is ketch as it comes.
    agent: str = ""
    # It lists the team tools.
    is_of_team: bool = False


class UserInput(_Entry, frozen=True, tag="user"):
    blocks: list[Block]


class Envelope(msgspec.Struct, frozen=True):
    sender: str
    kind: str
    summary: str


class Note(_Entry, frozen=True, tag="note"):
    """Something that ketch tells the model."""

    text: str
    # The latest note on each topic still holds, and outlasts a summary.
    topic: str = ""
    images: list[Image] = []
    # It is mail, which people are shown too. Its first and last lines are then only a wrapper.
    envelope: Envelope | None = None


class ModelReply(_Entry, frozen=True, tag="assistant"):
    """A reply and its cost. A reply that was thrown away has a cost and no blocks."""

    model: str
    blocks: list[Block]
    stop: Stop
    usage: Usage
    cost_usd: float | None
    # For a call that is no step of the conversation, such as "summary".
    purpose: str = ""


class CallStarted(_Entry, frozen=True, tag="call_started"):
    call_id: str
    # A checkpoint is due. If none follows, ketch was killed before it could take it.
    is_bracketed: bool = False


class CallResult(_Entry, frozen=True, tag="call_result"):
    call_id: str
    text: str
    is_error: bool = False
    diff: str | None = None
    images: list[Image] = []


class Repair(_Entry, frozen=True, tag="repair"):
    """Content before this point that a provider refused, and that is no longer sent."""

    drop: Literal["reasoning", "images"]


class State(_Entry, frozen=True, tag="state"):
    """A value that a feature keeps across a resume. The model never sees it."""

    key: str
    value: Any
    # It is about what the model has before it, and is forgotten when some of that is taken away.
    is_volatile: bool = False


class Cleared(_Entry, frozen=True, tag="cleared"):
    """The results at these positions among the entries are sent as references from here on."""

    positions: list[int]


class Compacted(_Entry, frozen=True, tag="compacted"):
    """The summary is sent in place of all but `kept`, and all but the entries from `tail_from`."""

    summary: str
    kept: list[int]
    tail_from: int | None


class TurnBegan(_Entry, frozen=True, tag="turn"):
    """The point that undoing this turn goes back to."""


class FileState(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: Literal["file", "link", "folder"]
    # The name of the stored content, which for a link is its target.
    digest: str = ""
    mode: int = 0


class FileChange(msgspec.Struct, frozen=True):
    # From the project root, or absolute. `%` and bytes that are not UTF-8 are percent-encoded.
    path: str
    before: FileState | None
    after: FileState | None


def path_of(name: str, root: Path) -> Path:
    """The file that a `FileChange.path` stands for."""
    return root / unquote(name, errors="surrogateescape")


class Checkpoint(_Entry, frozen=True, tag="checkpoint"):
    """What one call did to files. `gaps` says what it may have done besides."""

    call_id: str
    changes: list[FileChange] = []
    gaps: list[str] = []
    # The whole project was scanned, as the call does not say what it changes.
    is_command: bool = False


class Rewind(_Entry, frozen=True, tag="rewind"):
    # The conversation is again what it was after this many entries. None leaves it as it is.
    keep: int | None
    changes: list[FileChange] = []
    is_redo: bool = False


Entry = (
    Prefix
    | UserInput
    | Note
    | ModelReply
    | CallStarted
    | CallResult
    | Repair
    | State
    | TurnBegan
    | Checkpoint
    | Rewind
    | Cleared
    | Compacted
)
_DECODER: msgspec.json.Decoder[Entry] = msgspec.json.Decoder(Entry)


def live_positions(stored: Sequence[Entry]) -> list[int]:
    """The positions of the entries that no rewind has taken back."""
    positions = []
    at = len(stored)
    while at > 0:
        entry = stored[at - 1]
        if isinstance(entry, Rewind) and entry.keep is not None:
            at = min(entry.keep, at - 1)
        else:
            at -= 1
            positions.append(at)
    return positions[::-1]


def live_entries(stored: Sequence[Entry]) -> list[Entry]:
    return [stored[position] for position in live_positions(stored)]


def turn_starts(stored: Sequence[Entry]) -> list[int]:
    return [at for at in live_positions(stored) if isinstance(stored[at], TurnBegan)]


def encode(entry: Entry) -> str:
    return msgspec.json.encode(entry).decode()


def decode(body: str) -> Entry:
    try:
        return _DECODER.decode(body)
    except msgspec.DecodeError as error:
        raise StorageError(
            f"The session holds an entry that this ketch cannot read ({error}). Upgrade ketch."
        ) from error
