"""Servers as people are shown them, by /mcp and by `ketch mcp`."""

import shlex
from collections.abc import Mapping
from typing import TypeVar

import msgspec

from ketch.config import report
from ketch.config.settings import McpServer
from ketch.engine import foreign_names
from ketch.errors import UsageError
from ketch.features.mcp import prompts
from ketch.features.mcp.definition import transport_of
from ketch.features.mcp.server import Server
from ketch.text import columns, counted, did_you_mean, one_line, printable, well_formed

T = TypeVar("T")
NONE = "There are no MCP servers. `ketch mcp add` adds one."


class Row(msgspec.Struct, frozen=True):
    name: str
    scope: str
    transport: str
    target: str
    state: str
    problem: str
    # None until the server has been asked.
    tools: list[str] | None
    prompts: list[str]
    log: str | None


def named(name: str, servers: Mapping[str, T]) -> T:
    if name not in servers:
        known = f" Servers: {', '.join(servers)}." if servers else ""
        raise UsageError(f"There is no MCP server {name}.{did_you_mean(name, servers) or known}")
    return servers[name]


def target_of(definition: McpServer) -> str:
    """Its command line or its address, without secrets."""
    if transport_of(definition) != "stdio":
        return report.masked_address(definition.url or "")
    words = report.masked_arguments([definition.command or "", *definition.args])
    return " ".join(shlex.quote(word) if len(word.split()) > 1 else word for word in words)


def row_of(server: Server, scope: str) -> Row:
    tools = None
    if server.listing is not None:
        own_names = [tool.name for tool in server.listing.tools]
        tools = sorted(foreign_names.tool_names(server.prefix, own_names).values())
    return Row(
        server.name,
        scope,
        transport_of(server.definition),
        target_of(server.definition),
        server.state,
        server.problem,
        tools,
        [f"/{command.info.name}" for command in prompts.commands_of(server)],
        well_formed(str(server.log.path)) if server.log.path else None,
    )


def table(rows: list[Row]) -> str:
    cells = []
    for row in rows:
        tools = "" if row.tools is None else counted(len(row.tools), "tool")
        cells.append([row.name, row.scope, row.state, tools, one_line(row.target, 70)])
    problems = [printable(f"{row.name}: {row.problem}") for row in rows if row.problem]
    return "\n".join([columns(cells, left=5), *problems]) if rows else NONE


def details(row: Row) -> str:
    facts = {
        row.name: f"{row.state}. {row.problem}".strip(),
        "Scope": row.scope,
        "Command" if row.transport == "stdio" else "Address": row.target,
        "Tools": ", ".join(row.tools or []),
        "Prompts": ", ".join(row.prompts),
        "Log": row.log,
    }
    return printable("\n".join(f"{label}: {fact}" for label, fact in facts.items() if fact))
