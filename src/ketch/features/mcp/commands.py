"""/mcp."""

import asyncio
from collections.abc import Callable

from ketch.engine import browser
from ketch.engine.events import Notice, QuestionRequest
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand, first_word
from ketch.errors import UsageError
from ketch.features.mcp import loading, overview, scopes
from ketch.features.mcp.server import Server

_USAGE = "[NAME | reconnect NAME | login NAME | logout NAME]"


def commands(runtime: Runtime, servers: Callable[[], dict[str, Server]]) -> list[SlashCommand]:
    def row_of(server: Server) -> overview.Row:
        is_agents = server.name in runtime.persona.mcp_servers
        scope = "agent" if is_agents else scopes.scope_of(runtime.config, server.name)
        return overview.row_of(server, scope)

    async def run(argument: str) -> Output:
        await asyncio.gather(*(server.recall() for server in servers().values()))
        if not argument:
            return Output(overview.table([row_of(server) for server in servers().values()]))
        action, name = first_word(argument)
        if argument in servers() or action not in _ACTIONS:
            server = overview.named(argument, servers())
            await server.prepare()
        elif not name:
            raise UsageError(f"Name the server, as in /mcp {action} NAME.")
        else:
            server = overview.named(name, servers())
            await _ACTIONS[action](runtime, server)
        return Output(overview.details(row_of(server)))

    info = CommandInfo("mcp", "Show the MCP servers, reconnect one, or sign in", _USAGE)
    return [SlashCommand(info, run)]


async def _reconnect(_runtime: Runtime, server: Server) -> None:
    await server.stop()
    await server.connect()


async def _login(runtime: Runtime, server: Server) -> None:
    if not runtime.approvals.can_ask(QuestionRequest):
        raise UsageError(f"Nobody is here to sign in. Run `ketch mcp login {server.name}`.")

    def show(url: str) -> None:
        runtime.bus.emit(Notice(f"To sign in to {server.name}, open {url}"))
        browser.open_page(url)

    await loading.load("oauth")
    from ketch.features.mcp import oauth

    await oauth.sign_in(server.name, server.definition, server.host, show)
    await _reconnect(runtime, server)


async def _logout(runtime: Runtime, server: Server) -> None:
    await loading.load("oauth")
    from ketch.features.mcp import oauth

    await server.stop()
    runtime.bus.emit(Notice(await oauth.sign_out(server.name, server.definition, server.host)))


_ACTIONS = {"reconnect": _reconnect, "login": _login, "logout": _logout}
