"""What an agent's file says of the program that runs its turns, in place of ketch's loop."""

from typing import Literal

import msgspec

from ketch.config.settings import McpServer, PermissionMode

Provider = Literal["claude_code", "codex", "acp"]
# The provider of an agent that names none.
OWN_PROVIDER = "ketch"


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
