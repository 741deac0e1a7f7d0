"""Every setting: its type, default and meaning. The JSON Schema is generated from this."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

PermissionMode = Literal["default", "acceptEdits", "plan", "auto", "bypassPermissions", "deny"]
ProviderType = Literal["anthropic", "openai"]
Count = Annotated[int, Meta(ge=1, le=2**53)]
Amount = Annotated[float, Meta(gt=0, le=1e9)]
Price = Annotated[float, Meta(ge=0, le=1e9)]
Name = Annotated[str, Meta(min_length=1)]


def _doc(description: str) -> Meta:
    return Meta(description=description)


class Section(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """A group of settings with camelCase keys."""


class ProviderSettings(Section, frozen=True):
    type: Annotated[ProviderType | None, _doc("The wire format. Default: openai.")] = None
    api_base: Annotated[Name | None, _doc("The server's base URL.")] = None
    api_key: Annotated[str | None, _doc('The key, or "$VAR" to read the environment.')] = None


class ModelSettings(Section, frozen=True):
    context_window: Annotated[Count | None, _doc("Tokens that fit in one request.")] = None
    output_limit: Annotated[Count | None, _doc("The most tokens that it can write.")] = None
    input_price: Annotated[Price | None, _doc("Dollars per million input tokens.")] = None
    output_price: Annotated[Price | None, _doc("Dollars per million output tokens.")] = None
    cache_read_price: Annotated[Price | None, _doc("Dollars per million cached tokens.")] = None
    cache_write_price: Annotated[Price | None, _doc("Dollars per million tokens cached.")] = None
    lean: Annotated[bool | None, _doc("Use the profile for small models.")] = None


class Settings(Section, frozen=True):
    model: Annotated[Name | None, _doc("A tier, a model id, provider/model, or local.")] = None
    api_base_url: Annotated[Name | None, _doc("The base URL for Anthropic's API.")] = None
    providers: Annotated[dict[str, ProviderSettings], _doc("Model servers, by name.")] = {}
    model_routing: Annotated[dict[str, str], _doc("Model id globs, mapped to providers.")] = {}
    models: Annotated[dict[str, ModelSettings], _doc("Limits and prices, by model id.")] = {}
    max_output_tokens: Annotated[
        Count | None, _doc("Tokens per reply. Default: 8,192 plus room for thinking.")
    ] = None
    max_retries: Annotated[int, Meta(ge=0, le=100), _doc("Retries of a failed request.")] = 8
    stream_idle_timeout: Annotated[Amount, _doc("Seconds without content before a retry.")] = 300
    max_turns: Annotated[Count | None, _doc("Model calls allowed for one prompt.")] = None
    max_budget: Annotated[Price | None, _doc("Dollars that one run may spend, if above 0.")] = None
    permission_mode: Annotated[PermissionMode, _doc("What runs without asking.")] = "default"
    allow_paths: Annotated[list[Name], _doc("Folders that count as part of the project.")] = []
    deny_tools: Annotated[list[Name], _doc("Tools that never run.")] = []
    shell_init: Annotated[str, _doc("Shell code that runs before the first command.")] = ""
    background_after: Annotated[
        Amount, _doc("Seconds until a command without a timeout moves to the background.")
    ] = 120
    max_spill_bytes: Annotated[Count, _doc("Bytes stored of one command's output.")] = 100_000_000
    session_persist: Annotated[bool, _doc("Store sessions, so that they can be resumed.")] = True
    retention_days: Annotated[Count, _doc("Days to keep stored outputs.")] = 30

    def __post_init__(self) -> None:
        if self.max_budget == 0:
            msgspec.structs.force_setattr(self, "max_budget", None)


def json_schema() -> dict[str, Any]:
    (_,), definitions = msgspec.json.schema_components([Settings], ref_template="#/$defs/{name}")
    root = definitions.pop("Settings")
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **root, "title": "ketch settings", "$defs": definitions}
