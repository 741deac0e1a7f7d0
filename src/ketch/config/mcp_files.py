"""Files of MCP servers, in the shape that other agents use: {"mcpServers": {...}}."""

from typing import Any

from ketch.config import jsonc
from ketch.config.validation import Checker
from ketch.errors import UsageError

PROJECT_FILE = ".mcp.json"


def servers_in(text: str, source: str, warnings: list[str]) -> dict[str, Any]:
    """A server that cannot be used is left out with a warning. A broken file raises."""
    root = jsonc.parse(text, source)
    document = {} if root is None else root.value
    if isinstance(document, dict):
        document = document.get("mcpServers", document.get("servers", document))
    if not isinstance(document, dict):
        raise UsageError(f'{source}: expected {{"mcpServers": {{...}}}}.')
    servers: dict[str, Any] = {}
    checker = Checker(lambda _path: source)
    for name, server in document.items():
        try:
            if name != "$schema":
                servers |= checker.check({"mcpServers": {name: server}})["mcpServers"]
        except UsageError as error:
            warnings.append(f"{error} That server is skipped.")
    warnings += checker.warnings
    return servers
