"""The providers that ketch knows. Each is an entry in data/presets.json."""

import os
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from ketch.config.settings import ProviderType
from ketch.llm.catalog.facts import Controls
from ketch.llm.globs import matches_any

# The price table of a provider that is taken to charge what each model's maker does.
LIST_PRICES = "makers"


class Quirks(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The ways in which servers of one wire format differ."""

    key_header: str = ""
    # A header that must name the session.
    session_header: str = ""
    # Where it lists its models, from the server's root, if not in the usual place.
    list_path: str = ""
    # So listing them proves nothing about a key.
    lists_without_key: bool = False
    writes_calls_as_text: bool = False
    # Merged into each request's body.
    extra_body: dict[str, object] = {}

    # The rest is for the Chat API.
    limit_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    reasoning_style: Literal["effort", "nested", "switch", "thinking", "template", "none"] = (
        "effort"
    )
    replays_reasoning: bool = False
    # On every reply in the history, even if empty.
    needs_reasoning_field: bool = False
    # Nine letters or digits.
    needs_short_ids: bool = False
    # The user may not speak right after a tool's result.
    needs_reply_after_results: bool = False
    needs_cache_marks: bool = False
    takes_cache_key: bool = False
    takes_stream_options: bool = True
    reports_cost: bool = False
    # The text that begins a tool call, for a server that continues a begun reply.
    call_opening: str = ""
    # llama.cpp may close one just as it is used again, which would cost a retry.
    reuses_connections: bool = True


class Route(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What differs for some of a provider's models."""

    match: list[str]
    type: ProviderType | None = None
    quirks: dict[str, object] = {}


class Preset(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    label: str = ""
    type: ProviderType = "openai"
    api_base: str = ""
    # By wire format: added to a base URL that names no version of the API.
    paths: dict[ProviderType, str] = {}
    key_variables: list[str] = []
    base_variables: list[str] = []
    has_browser_sign_in: bool = False
    # It needs no key, and only it knows which models it has and how large their windows are.
    is_self_hosted: bool = False
    start_hint: str = ""
    # A provider's id in genai-prices. None if its prices are not there.
    price_table: str | None = LIST_PRICES
    # Model ids that go to it when they are named without a provider.
    serves: list[str] = []
    tiers: dict[str, str] = {}
    # For models of no known family.
    controls: Controls = Controls()
    quirks: Quirks = Quirks()
    routes: list[Route] = []

    def route(self, model: str) -> Route:
        return next((each for each in self.routes if matches_any(model, each.match)), Route([]))


@cache
def presets() -> dict[str, Preset]:
    data = (Path(__file__).parent / "data" / "presets.json").read_bytes()
    return msgspec.json.decode(data, type=dict[str, Preset])


def key_variables() -> set[str]:
    return {variable for preset in presets().values() for variable in preset.key_variables}


def environment_without_keys() -> dict[str, str]:
    """For a child of code that has no settings, and so knows only the presets' variables."""
    names = key_variables()
    return {name: value for name, value in os.environ.items() if name not in names}
