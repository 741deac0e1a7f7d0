"""MCP servers, which Claude Code and claudio write much as ketch does."""

from ketch.config.settings import McpServer
from ketch.config.validation import field_types
from ketch.features.importing.offers import COSMETIC_KEYS, Source, in_seconds


def offer_servers(source: Source, servers: object, disabled: list[str] | None = None) -> None:
    known = field_types(McpServer)
    for name, each in source.table("mcpServers", servers).items():
        given = source.table(f"mcpServers.{name}", each)
        server = {key: value for key, value in given.items() if key in known and value}
        if "command" not in server and "url" not in server:
            source.omit(f"mcpServers.{name}", "it has neither a command nor a url")
            continue
        in_seconds(server)
        if name in (disabled or []):
            server["disabled"] = True
        source.set(("mcpServers", name), server)
        for key in sorted(given.keys() - known.keys() - COSMETIC_KEYS):
            source.omit(f"mcpServers.{name}.{key}", "ketch's servers have no such key")
