"""Speak MCP for a back end, until the client's input ends."""

import logging
from typing import Any, cast

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from ketch import __version__
from ketch.errors import KetchError
from ketch.features.talkback.wire import Offer
from ketch.frontends.acp import stdio
from ketch.frontends.mcp.asking import Asking
from ketch.frontends.mcp.backend import Backend
from ketch.frontends.mcp.calls import Calls
from ketch.frontends.mcp.transport import Lines

log = logging.getLogger(__name__)
Context = ServerRequestContext[Any]


async def serve(pipes: stdio.Pipes, backend: Backend, asking: Asking) -> None:
    calls = Calls(backend, asking)

    async def list_tools(_context: Context, _params: object) -> types.ListToolsResult:
        try:
            return types.ListToolsResult(tools=[_tool(each) for each in await backend.offers()])
        except KetchError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from error

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        asking.meet(context.session)
        return await calls.answer(params, context.session.report_progress)

    server: Server[Any] = Server(
        "ketch",
        version=__version__,
        instructions=backend.instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    try:
        async with stdio.streams(pipes) as ends:
            lines = cast("Any", Lines(*ends))  # it has all that is used of a file
            async with stdio_server(lines, lines) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
    except* ConnectionError as error:
        log.debug("The client has gone: %r", error)
    finally:
        await calls.close()


def _tool(offer: Offer) -> types.Tool:
    tool = types.Tool(name=offer.name, description=offer.description, input_schema=offer.schema)
    if offer.read_only:
        tool.annotations = types.ToolAnnotations(read_only_hint=True)
    return tool
