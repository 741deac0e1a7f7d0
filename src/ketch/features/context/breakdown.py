"""What fills the window."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from ketch.engine.entries import Compacted, Entry, Note
from ketch.engine.view import View, size_of
from ketch.llm.messages import Block, Image, Text, ToolAnswer, ToolCall
from ketch.text import byte_length


class Share(msgspec.Struct, frozen=True):
    label: str
    tokens: int


def of(view: View, entries: Sequence[Entry]) -> list[Share]:
    """Largest first. They add up to the view's count of tokens."""
    system = byte_length(view.prefix.system) if view.prefix else 0
    sizes = Counter({"System prompt and instructions": system, "Tools": view.prefix_size - system})
    tools = {call.id: call.name for part in view.parts for call in part.message.calls}
    for part in view.parts:
        for block in part.message.blocks:
            sizes[_label(block, part.message.role, entries[part.position], tools)] += size_of(block)
    scale = view.tokens() / max(sizes.total(), 1)
    return [Share(label, round(size * scale)) for label, size in sizes.most_common() if size]


def in_words(shares: Sequence[Share]) -> str:
    return ", ".join(f"{share.label.lower()} {share.tokens:,}" for share in shares[:4])


def _label(block: Block, role: str, entry: Entry, tools: dict[str, str]) -> str:
    match block:
        case Image():
            return "Images"
        case ToolCall():
            return "Tool calls"
        case ToolAnswer():
            return f"Results of {tools.get(block.call_id, 'tools')}"
        case Text() if role == "assistant":
            return "Replies"
        case Text() if isinstance(entry, Note | Compacted):
            return "Notes and attached files" if isinstance(entry, Note) else "Summary"
        case Text():
            return "Your messages"
    return "Thinking"
