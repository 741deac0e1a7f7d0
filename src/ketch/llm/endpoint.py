"""A model, and how to reach it."""

import msgspec

from ketch.config.settings import ModelSettings, ProviderType
from ketch.llm import reasoning
from ketch.llm.catalog.facts import ModelInfo
from ketch.llm.presets import Preset, Quirks


class Key(msgspec.Struct, frozen=True):
    value: str = ""
    # Where it comes from, for the message when it is refused.
    source: str = ""
    # Prints the value, which is empty until then.
    command: str = ""
    # If it is a stored one.
    account: str = ""

    def __bool__(self) -> bool:
        return bool(self.value or self.command)

    def __repr__(self) -> str:
        return f"Key(from {self.source})"


class Endpoint(msgspec.Struct, frozen=True):
    provider: str
    model: str
    type: ProviderType
    info: ModelInfo
    api_base: str = ""
    key: Key = Key()
    quirks: Quirks = Quirks()
    wish: reasoning.Wish = reasoning.Wish()
    # Only if it was asked for by name.
    account: str = ""
    # For AWS. If empty, it is the profile's.
    region: str = ""
    preset: Preset = Preset()
    overrides: ModelSettings = ModelSettings()
    # Until the catalogue has been asked, `info` has only what the name and the settings tell.
    is_described: bool = False
    # The model that was chosen, if this one is its fallback.
    stands_in_for: str = ""

    @property
    def source(self) -> str:
        return f"{self.provider}@{self.account}" if self.account else self.provider

    @property
    def name(self) -> str:
        """What `--model` takes to reach this same model."""
        return f"{self.source}/{self.model}" if self.model else self.source

    def thinking(self, output_tokens: int) -> reasoning.Plan:
        return reasoning.plan(self.wish, self.info.controls, output_tokens)

    def __repr__(self) -> str:
        return f"Endpoint({self.name})"
