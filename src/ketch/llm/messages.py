"""A conversation in no vendor's format. These types are also what the ledger stores."""

from functools import cached_property
from typing import Any, Literal

import msgspec

_MAX_TOKENS = 10**10


class _Block(msgspec.Struct, frozen=True, tag_field="type", omit_defaults=True):
    pass


class Seal(msgspec.Struct, frozen=True, omit_defaults=True):
    """What one wire format wants back with a block, and no other may see. It is reasoning."""

    dialect: str
    fields: dict[str, Any] = {}


class Text(_Block, frozen=True, tag="text"):
    text: str
    seal: Seal | None = None
    # OpenAI's models mark a remark along the way apart from the final answer.
    phase: str | None = None


class Image(_Block, frozen=True, tag="image"):
    media_type: str
    base64: str

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


class Thinking(_Block, frozen=True, tag="thinking"):
    text: str
    # Claude's, through any host.
    signature: str | None = None
    seal: Seal | None = None


class RedactedThinking(_Block, frozen=True, tag="redacted_thinking"):
    data: str


class ToolCall(_Block, frozen=True, tag="tool_call"):
    id: str
    name: str
    # As the model wrote them, valid or not. Signed reasoning is bound to this text.
    arguments: str
    seal: Seal | None = None


class ToolAnswer(_Block, frozen=True, tag="tool_result"):
    call_id: str
    text: str
    is_error: bool = False


Block = Text | Image | Thinking | RedactedThinking | ToolCall | ToolAnswer
Stop = Literal["end", "length", "refusal", "pause"]


class Message(msgspec.Struct, frozen=True, dict=True):
    role: Literal["user", "assistant"]
    blocks: list[Block]

    @cached_property
    def wire_forms(self) -> dict[str, list[msgspec.Raw]]:
        """For adapters. A message is sent again with every later request, and encoded once."""
        return {}

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.blocks if isinstance(block, Text))

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.blocks if isinstance(block, ToolCall)]


class ToolSpec(msgspec.Struct, frozen=True):
    name: str
    description: str
    schema: dict[str, Any]


class Usage(msgspec.Struct, frozen=True):
    """Tokens. `input_tokens` leaves out those read from or written to the cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0

    @classmethod
    def reported(cls, *counts: int) -> "Usage":
        """From a server's figures. One that cannot be true would spoil budgets and the ledger."""
        return cls(*(count if 0 <= count <= _MAX_TOKENS else 0 for count in counts))

    @classmethod
    def of_whole_prompt(cls, prompt: int, output: int, read: int, written: int) -> "Usage":
        """From a vendor whose count of the prompt includes the cache's share."""
        return cls.reported(prompt - read - written, output, read, written)

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_input_tokens + self.cache_creation_input_tokens

    def __add__(self, other: "Usage") -> "Usage":
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return Usage(*(mine + theirs for mine, theirs in pairs))


class Request(msgspec.Struct, frozen=True):
    system: str
    tools: list[ToolSpec]
    messages: list[Message]
    max_output_tokens: int
    cache_key: str = ""
    # Honoured where the server lets a reply be begun for the model.
    must_call: bool = False
    # Messages up to which the history stays the same even when results are cleared. At most two.
    anchors: list[int] = []


class Reply(msgspec.Struct, frozen=True):
    message: Message
    stop: Stop
    usage: Usage
    # If the provider says what it charged.
    cost_usd: float | None = None


class Delta(msgspec.Struct, frozen=True):
    """A piece of a reply as it streams. Any delta shows that the stream is alive."""

    kind: Literal["text", "thinking", "call"]
    text: str
