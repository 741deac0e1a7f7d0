"""From an editor's request and the command line's flags to a session."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from acp import schema

from ketch.api import Responder, Session
from ketch.config.settings import McpServer
from ketch.errors import UsageError

Server = schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio


class Flags(msgspec.Struct, frozen=True):
    model: str | None
    agent: str | None
    settings: dict[str, object]
    trust: bool
    bare: bool


class Wanted(msgspec.Struct, frozen=True):
    cwd: str
    servers: Sequence[Server]
    more_folders: Sequence[str]
    session_id: str | None = None


def absolute_folder(name: str) -> Path:
    if "\0" in name or not Path(name).is_absolute():
        raise UsageError(f"A folder must be an absolute path, and {name!r} is not.")
    return Path(name)


def session(flags: Flags, wanted: Wanted, respond: Responder) -> Session:
    """It is not open yet. This blocks."""
    settings = dict(flags.settings)
    if wanted.servers:
        servers = {server.name: _definition(server) for server in wanted.servers}
        settings["mcpServers"] = msgspec.to_builtins(servers)
    return Session(
        cwd=absolute_folder(wanted.cwd),
        model=flags.model,
        agent=flags.agent,
        resume=wanted.session_id or False,
        add_dirs=[absolute_folder(name) for name in wanted.more_folders],
        settings=settings,
        respond=respond,
        trust=flags.trust,
        bare=flags.bare,
    )


def _definition(server: Server) -> McpServer:
    if isinstance(server, schema.McpServerStdio):
        variables = {each.name: each.value for each in server.env}
        return McpServer(type="stdio", command=server.command, args=server.args, env=variables)
    if isinstance(server, schema.AcpMcpServer):
        raise UsageError(f"The MCP server {server.name} must use stdio, http or sse.")
    headers = {each.name: each.value for each in server.headers}
    return McpServer(type=server.type, url=server.url, headers=headers)
