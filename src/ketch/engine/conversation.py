"""A session's entries, and the view of them that the model gets."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import msgspec

from ketch.engine import entries
from ketch.engine.entries import (
    CallResult,
    CallStarted,
    Entry,
    ModelReply,
    Note,
    Prefix,
    Repair,
    Rewind,
    State,
    UserInput,
)
from ketch.llm import history
from ketch.llm.messages import (
    Block,
    Image,
    Message,
    RedactedThinking,
    Text,
    Thinking,
    ToolAnswer,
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

    async def rename(self, title: str) -> None:
        self._writer.record = msgspec.structs.replace(self.record, title=title)
        if self.entries:  # an empty session is not stored
            await self._writer.append([])

    async def append(self, *new: Entry) -> None:
        """Commit entries together. Once called, cancelling does not undo it."""
        committed = self._writer.append([entries.encode(entry) for entry in new], _title(new))
        self.entries += new
        if any(isinstance(entry, Rewind) for entry in new):
            self._replay(self.entries)
            for listener in self.rewind_listeners:
                listener()
        else:
            for entry in new:
                self._apply(entry)
        try:
            await committed
        except Exception:
            failed = {id(entry) for entry in new}
            self._replay([entry for entry in self.entries if id(entry) not in failed])
            raise

    def append_soon(self, entry: Entry) -> None:
        """For an entry that may be lost. A fault of the disk shows at the next append."""
        self.entries.append(entry)
        self._apply(entry)
        committed = self._writer.append([entries.encode(entry)])
        committed.add_done_callback(lambda done: done.cancelled() or done.exception())

    async def remember(self, key: str, value: object) -> None:
        plain = msgspec.to_builtins(value)
        if self._state.get(key) != plain:
            await self.append(State(key, plain))

    def recall(self, key: str, shape: type[T]) -> T | None:
        value = self._state.get(key)
        return None if value is None else msgspec.convert(value, shape)

    def messages(self) -> list[Message]:
        return history.sendable(self._messages)

    def unanswered_calls(self) -> list[CallResult]:
        """Results for the calls that a crash or a cancel left open."""
        return [
            CallResult(call_id, OUTCOME_UNKNOWN if started else NOT_RUN, is_error=True)
            for call_id, started in self._open_calls.items()
        ]

    def holds(self, kinds: tuple[type, ...]) -> bool:
        return any(isinstance(block, kinds) for m in self._messages for block in m.blocks)

    def _replay(self, stored: list[Entry]) -> None:
        self.entries = stored
        self.prefix: Prefix | None = None
        self.call_ids: set[str] = set()
        self._messages: list[Message] = []
        self._state: dict[str, Any] = {}
        self._open_calls: dict[str, bool] = {}
        for position in entries.live_positions(stored):
            self._apply(stored[position])

    def _apply(self, entry: Entry) -> None:
        match entry:
            case Prefix():
                self.prefix = entry
                self._drop(Repair("reasoning"))
            case Repair():
                self._drop(entry)
            case UserInput():
                self._messages.append(Message("user", entry.blocks))
            case Note():
                self._messages.append(Message("user", [Text(f"<note>\n{entry.text}\n</note>")]))
            case ModelReply():
                self._messages.append(Message("assistant", entry.blocks))
                calls = [block.id for block in entry.blocks if isinstance(block, ToolCall)]
                self.call_ids.update(calls)
                self._open_calls |= dict.fromkeys(calls, False)
            case CallStarted():
                self._open_calls[entry.call_id] = True
            case CallResult():
                answer = ToolAnswer(entry.call_id, entry.text, entry.is_error)
                self._messages.append(Message("user", [answer]))
                self._open_calls.pop(entry.call_id, None)
            case State():
                self._state[entry.key] = entry.value

    def _drop(self, repair: Repair) -> None:
        self._messages = [
            Message(message.role, _repaired(message.blocks, repair)) for message in self._messages
        ]


def _repaired(blocks: list[Block], repair: Repair) -> list[Block]:
    if repair.drop == "images":
        blocks = [history.IMAGE_REMOVED if isinstance(block, Image) else block for block in blocks]
    # Reasoning is signed over all that came before it, so it does not survive any repair.
    return [block for block in blocks if not isinstance(block, Thinking | RedactedThinking)]


def _title(new: Iterable[Entry]) -> str:
    for entry in new:
        if isinstance(entry, UserInput):
            return printable(one_line(Message("user", entry.blocks).text, 80))
    return ""
