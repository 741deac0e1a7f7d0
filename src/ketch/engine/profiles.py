"""What an agent's file says of the program that runs its turns, in place of ketch's loop."""

from typing import Literal

import msgspec

from ketch.config.settings import McpServer, PermissionMode
from ketch.llm.catalog.facts import FREE, ModelInfo
from ketch.llm.endpoint import Endpoint
from ketch.llm.presets import LIST_PRICES, Preset

Provider = Literal["claude_code", "codex", "acp"]
# The provider of an agent that names none.
OWN_PROVIDER = "ketch"
_NARROWEST_FIRST = ("deny", "plan", "default", "acceptEdits", "auto", "bypassPermissions")


class Profile(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    provider: Provider
    # The program and its first arguments. Empty for the provider's usual one.
    command: list[str] = []
    transport: Literal["structured", "tmux"] = "structured"
    # With None, the setting decides.
    eager_inbox_delivery: bool | None = None
    role: str = ""
    # As the program names it.
    model: str | None = None
    # It can only narrow the session's.
    permission_mode: PermissionMode | None = None
    mcp_servers: dict[str, McpServer] = {}
    native_agent: str = ""
    # The file's body.
    prompt: str = ""

    def narrowed(self, mode: PermissionMode) -> PermissionMode:
        return min(mode, self.permission_mode or mode, key=_NARROWEST_FIRST.index)


def endpoint_of(provider: str, model: str | None) -> Endpoint:
    """What stands for the program where a model is expected. No request is ever sent to it.

    It has a price, so that a budget lets it start: the real one is known from its first reply.
    """
    model = "" if model in (None, provider) else str(model).removeprefix(f"{provider}/")
    info, preset = ModelInfo(prices=[FREE]), Preset(price_table=LIST_PRICES)
    return Endpoint(provider, model, "openai", info, preset=preset, is_described=True)
