"""A session's entries, and the view of them that the model gets."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import msgspec

from ketch.engine import entries
from ketch.engine.entries import (
    CallResult,
    CallStarted,
    Cleared,
    Compacted,
    Entry,
    ModelReply,
    Prefix,
    Rewind,
    State,
    UserInput,
)
from ketch.engine.view import View
from ketch.llm.messages import (
    Message,
    Request,
    ToolCall,
)
from ketch.store.ledger import SessionRecord, SessionWriter
from ketch.text import one_line, printable

T = TypeVar("T")
OUTCOME_UNKNOWN = (
    "Outcome unknown: ketch stopped while this call was running. It may have run in whole or in "
    "part. Check its effects, and ask before repeating anything that is not safe to run twice."
)
NOT_RUN = "Not run: the turn ended before this call started."


class Conversation:
    def __init__(self, writer: SessionWriter, stored: Iterable[Entry]) -> None:
        self._writer = writer
        self.id = writer.record.id
        # Told after a rewind, so that they can recall their state again.
        self.rewind_listeners: list[Callable[[], None]] = []
        self._replay(list(stored))

    @property
    def record(self) -> SessionRecord:
        return self._writer.record

    @property
    def prefix(self) -> Prefix | None:
        return self.view.prefix

    async def rename(self, title: str) -> None:
        self._writer.record = msgspec.structs.replace(self.record, title=title)
        if self.entries:  # an empty session is not stored
            await self._writer.append([])

    async def append(self, *new: Entry) -> None:
        """Commit entries together. Once called, cancelling does not undo it."""
        await asyncio.shield(self.commit(*new))

    def commit(self, *new: Entry) -> "asyncio.Future[None]":
        """They show at once, and go again if they cannot be stored, whether or not anyone waits."""
        committed = self._writer.append([entries.encode(entry) for entry in new], _title(new))
        start = len(self.entries)
        self.entries += new
        if any(isinstance(entry, Rewind) for entry in new):
            self._replay(self.entries)
            for listener in self.rewind_listeners:
                listener()
        else:
            for position, entry in enumerate(new, start):
                self._apply(position, entry)
        committed.add_done_callback(lambda done: self._drop_if_failed(done, new))
        return committed

    def append_soon(self, entry: Entry) -> None:
        """For an entry that may be lost. A fault of the disk shows at the next append."""
        self.commit(entry)

    async def remember(self, key: str, value: object, is_volatile: bool = False) -> None:
        state = State(key, msgspec.to_builtins(value), is_volatile)
        if self._state.get(key) != state:
            await self.append(state)

    def recall(self, key: str, shape: type[T]) -> T | None:
        state = self._state.get(key)
        return None if state is None or state.value is None else msgspec.convert(state.value, shape)

    def messages(self) -> list[Message]:
        return self.view.messages()

    def request(self, messages: list[Message], limit: int, must_call: bool = False) -> Request:
        assert self.prefix is not None
        system, tools, anchors = self.prefix.system, self.prefix.tools, self.view.anchors(messages)
        return Request(system, tools, messages, limit, self.id, must_call, anchors)

    def unanswered_calls(self) -> list[CallResult]:
        """Results for the calls that a crash or a cancel left open."""
        return [
            CallResult(call_id, OUTCOME_UNKNOWN if started else NOT_RUN, is_error=True)
            for call_id, started in self._open_calls.items()
        ]

    def _drop_if_failed(self, committed: "asyncio.Future[None]", new: Sequence[Entry]) -> None:
        """Entries name each other by position, so these must be just those of the ledger."""
        if not committed.cancelled() and committed.exception() is not None:
            failed = {id(entry) for entry in new}
            self._replay([entry for entry in self.entries if id(entry) not in failed])

    def _replay(self, stored: list[Entry]) -> None:
        self.entries = stored
        self.view = View()
        self.call_ids: set[str] = set()
        self._state: dict[str, State] = {}
        self._open_calls: dict[str, bool] = {}
        for position in entries.live_positions(stored):
            self._apply(position, stored[position])

    def _apply(self, position: int, entry: Entry) -> None:
        self.view.apply(position, entry)
        match entry:
            case ModelReply():
                calls = [block.id for block in entry.blocks if isinstance(block, ToolCall)]
                self.call_ids.update(calls)
                self._open_calls |= dict.fromkeys(calls, False)
            case CallStarted():
                self._open_calls[entry.call_id] = True
            case CallResult():
                self._open_calls.pop(entry.call_id, None)
            case State():
                self._state[entry.key] = entry
            case Cleared() | Compacted():
                self._state = {key: s for key, s in self._state.items() if not s.is_volatile}


def _title(new: Iterable[Entry]) -> str:
    for entry in new:
        if isinstance(entry, UserInput):
            return printable(one_line(Message("user", entry.blocks).text, 80))
    return ""
