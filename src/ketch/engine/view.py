"""What the model gets of a session's entries, and how large that is."""

from collections.abc import Callable, Sequence

import msgspec

from ketch.engine.entries import (
    CallResult,
    Cleared,
    Compacted,
    Entry,
    ModelReply,
    Note,
    Prefix,
    Repair,
    UserInput,
)
from ketch.llm import history
from ketch.llm.messages import (
    Block,
    Image,
    Message,
    RedactedThinking,
    Text,
    ToolAnswer,
    ToolCall,
)
from ketch.text import byte_length, human_size

# Until a provider has counted. Code is denser than prose, and erring high is the safer side.
USUAL_TOKENS_PER_BYTE = 0.28
_DENSITY_RANGE = (0.15, 0.7)
_IMAGE_BYTES = 6000
_BLOCK_BYTES = 40
Edit = Prefix | Repair | Cleared | Compacted


class Part(msgspec.Struct, frozen=True):
    """One entry, as it is sent."""

    position: int
    message: Message
    size: int
    is_cleared: bool = False

    @classmethod
    def of(cls, position: int, message: Message, is_cleared: bool = False) -> "Part":
        return cls(position, message, sum(map(size_of, message.blocks)), is_cleared)

    @property
    def answer(self) -> ToolAnswer | None:
        first = self.message.blocks[0] if self.message.blocks else None
        return first if isinstance(first, ToolAnswer) else None


class View:
    def __init__(self) -> None:
        self.prefix: Prefix | None = None
        self.parts: list[Part] = []
        # In bytes, with the system prompt and the tools.
        self.size = 0
        self.prefix_size = 0
        self.tokens_per_byte = USUAL_TOKENS_PER_BYTE
        self.last_reply: ModelReply | None = None
        # What has changed the history since that reply, other than by adding to it.
        self.last_edit: Edit | None = None
        self._size_at_reply = 0
        # The start of the request, which no later entry can change, and the parts that made it.
        self._settled: list[Message] = []
        self._settled_parts = 0
        # The last result of each of the latest two clearings, and the message that has it.
        self._anchored: list[str] = []
        self._anchors: dict[str, int] = {}

    def tokens(self) -> int:
        """The size of the next request: the provider's last count, and an estimate of the rest."""
        estimate = self.size * self.tokens_per_byte
        if self.last_reply is None or self.last_edit is not None:
            return round(estimate)
        usage = self.last_reply.usage
        added = (self.size - self._size_at_reply) * max(self.tokens_per_byte, USUAL_TOKENS_PER_BYTE)
        return round(max(estimate, usage.prompt_tokens + usage.output_tokens + added))

    def messages(self) -> list[Message]:
        """Each call takes time for what is new, and not for the whole history."""
        fresh = [part.message for part in self.parts[self._settled_parts :]]
        replies = (at for at in reversed(range(len(fresh))) if fresh[at].role == "assistant")
        cut = next(replies, 0)
        head, rest = history.sendable(fresh[:cut]), history.sendable(fresh[cut:])
        if not (head and head[-1].role == "user" and rest and rest[0].role == "assistant"):
            return self._settled + history.sendable(fresh)  # they would merge across the cut
        self._settled += head
        self._settled_parts += cut
        return self._settled + rest

    def anchors(self, messages: Sequence[Message]) -> list[int]:
        """Where the latest clearing ended. Right after one, also where its unchanged part ends."""
        wanted = self._anchored if isinstance(self.last_edit, Cleared) else self._anchored[-1:]
        if wanted and not self._anchors:
            for at, message in enumerate(messages):
                answers = [block for block in message.blocks if isinstance(block, ToolAnswer)]
                self._anchors |= {answer.call_id: at for answer in answers}
        found = [self._anchors[call_id] for call_id in wanted if call_id in self._anchors]
        return [at for at in found if at < len(messages)]

    def result_of(self, call_id: str) -> str | None:
        """A call's result, if the model still has it."""
        for part in reversed(self.parts):
            if part.answer is not None and part.answer.call_id == call_id:
                return None if part.is_cleared else part.answer.text
        return None

    def would_change(self, to: Callable[[Block], Block | None]) -> bool:
        return any(_is_changed(part, to) for part in self.parts)

    def apply(self, position: int, entry: Entry) -> None:
        if isinstance(entry, Edit):
            self._edit(position, entry)
        elif (message := message_of(entry)) is not None and message.blocks:
            before = self.size
            self.parts.append(Part.of(position, message))
            self.size += self.parts[-1].size
            if isinstance(entry, ModelReply):
                self._calibrate(entry, before)

    def _calibrate(self, reply: ModelReply, request_size: int) -> None:
        self.last_reply, self.last_edit, self._size_at_reply = reply, None, self.size
        low, high = _DENSITY_RANGE
        measured = reply.usage.prompt_tokens / max(request_size, 1)
        # A server that counts nothing, or only what it had not cached, tells nothing.
        self.tokens_per_byte = min(measured, high) if measured >= low else USUAL_TOKENS_PER_BYTE

    def _edit(self, position: int, edit: Edit) -> None:
        match edit:
            case Prefix():
                self.prefix = edit
                self.prefix_size = byte_length(edit.system) + len(msgspec.json.encode(edit.tools))
            case Repair(drop="images"):
                self._change(history.without_image)
            case Cleared():
                chosen = set(edit.positions)
                self.parts = [_cleared(p) if p.position in chosen else p for p in self.parts]
                ends = [p.answer.call_id for p in self.parts if p.answer and p.position in chosen]
                self._anchored = [*self._anchored[-1:], *ends[-1:]]
            case Compacted():
                self._anchored = []
                self._compact(position, edit)
        # Reasoning is signed over all that came before it, so it survives no edit.
        self._change(history.without_reasoning)
        self.size = self.prefix_size + sum(part.size for part in self.parts)
        self.last_edit, self._settled, self._settled_parts, self._anchors = edit, [], 0, {}

    def _compact(self, position: int, edit: Compacted) -> None:
        kept = set(edit.kept)
        start = next((at for at, p in enumerate(self.parts) if p.position == edit.tail_from), None)
        older, tail = self.parts[:start], [] if start is None else self.parts[start:]
        summary = Part.of(position, _note(edit.summary))
        self.parts = [summary, *(part for part in older if part.position in kept), *tail]

    def _change(self, to: Callable[[Block], Block | None]) -> None:
        for at, part in enumerate(self.parts):
            if _is_changed(part, to):
                changed = [new for block in part.message.blocks if (new := to(block))]
                self.parts[at] = Part.of(part.position, Message(part.message.role, changed))


def _is_changed(part: Part, to: Callable[[Block], Block | None]) -> bool:
    return any(to(block) is not block for block in part.message.blocks)


def message_of(entry: Entry) -> Message | None:
    match entry:
        case UserInput():
            return Message("user", entry.blocks)
        case Note():
            return Message("user", [*_note(entry.text).blocks, *entry.images])
        case ModelReply():
            return Message("assistant", entry.blocks)
        case CallResult():
            answer = ToolAnswer(entry.call_id, entry.text, entry.is_error)
            return Message("user", [answer, *entry.images])
    return None


def size_of(block: Block) -> int:
    """In bytes of text, or what it costs as much as."""
    match block:
        case Image():
            return _IMAGE_BYTES
        case ToolCall():
            return _BLOCK_BYTES + byte_length(block.arguments)
        case RedactedThinking():
            return len(block.data) // 2
    return _BLOCK_BYTES + byte_length(block.text)


def _note(text: str) -> Message:
    return Message("user", [Text(f"<note>\n{text}\n</note>")])


def _cleared(part: Part) -> Part:
    if part.answer is None:
        return part
    reference = f"[Cleared, {human_size(byte_length(part.answer.text))}; ref {part.position}]"
    answer = msgspec.structs.replace(part.answer, text=reference)
    return Part.of(part.position, Message("user", [answer]), is_cleared=True)
