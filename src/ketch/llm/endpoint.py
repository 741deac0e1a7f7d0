"""A model, and how to reach it."""

from typing import Literal

import msgspec

from ketch.config.settings import ProviderType
from ketch.llm.catalog import ModelInfo


class Quirks(msgspec.Struct, frozen=True):
    """The ways in which servers of one wire format differ."""

    limit_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    takes_cache_key: bool = False
    # The text that begins a tool call, for a server that continues a begun reply.
    call_opening: str = ""
    # Merged into each request's body.
    extra_body: dict[str, object] = {}


class Endpoint(msgspec.Struct, frozen=True):
    provider: str
    model: str
    type: ProviderType
    info: ModelInfo
    api_base: str = ""
    api_key: str = ""
    # Where the key came from, for the message when it is refused.
    key_source: str = ""
    quirks: Quirks = Quirks()

    @property
    def name(self) -> str:
        """What `--model` takes to reach this same model."""
        return f"{self.provider}/{self.model}" if self.model else self.provider

    def __repr__(self) -> str:
        return f"Endpoint({self.name})"  # never the key
