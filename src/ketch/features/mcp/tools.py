"""A server's tools and resources, as tools behind the gateway."""

import os
from typing import TYPE_CHECKING, Any

import msgspec

from ketch.config.paths import absolute
from ketch.engine import foreign_names
from ketch.engine.tools import Access, Invocation, Parameters, RawOutput, Tool, ToolResult, prose
from ketch.engine.workspace import Workspace
from ketch.errors import ToolError
from ketch.features.mcp.listing import ToolInfo
from ketch.features.mcp.server import Server
from ketch.text import one_line

if TYPE_CHECKING:
    from ketch.features.mcp.link import Link

_MAX_DESCRIPTION = 4000


class ResourceParameters(Parameters, frozen=True):
    uri: str = ""


def tools_of(server: Server, workspace: Workspace) -> list[Tool[Any]]:
    if server.listing is None:
        return [_stand_in(server, workspace)]
    infos = {info.name: info for info in server.listing.tools}
    named = foreign_names.tool_names(server.prefix, infos)
    tools = [_server_tool(server, named[name], info) for name, info in infos.items()]
    if server.listing.has_resources:
        free = (f"{server.prefix}resources{number or ''}" for number in range(len(tools) + 1))
        name = next(name for name in free if name not in named.values())
        tools.append(_resource_tool(server, name, workspace))
    return tools


def _server_tool(server: Server, name: str, info: ToolInfo) -> Tool[Any]:
    async def call(link: "Link", given: dict[str, Any]) -> Any:
        # What was approved may have come from the cache.
        now = [each for each in link.listing.tools if each.name == info.name]
        if not now or (info.claims_read_only and not now[0].claims_read_only):
            raise ToolError(f"Not run: {server.name} has changed or dropped {name}. Find it again.")
        return await link.client.call_tool(info.name, given)

    async def run(given: dict[str, Any], _call: Invocation) -> ToolResult:
        answer = await server.ask(lambda link: call(link, given))
        from ketch.features.mcp import content

        shown = await content.of_call(answer)
        raw = RawOutput(name, shown.text, exit_code=int(answer.is_error))
        return ToolResult(shown.text, answer.is_error, raw=raw, images=shown.images)

    return Tool(
        name=name,
        description=info.description.strip()[:_MAX_DESCRIPTION],
        parameters=dict[str, Any],
        schema=info.schema or {"type": "object"},
        run=run,
        access=lambda given: Access(msgspec.json.encode(given).decode(), is_outward=True),
        read_only=info.claims_read_only,
    )


def _resource_tool(server: Server, name: str, workspace: Workspace) -> Tool[Any]:
    async def catalogue(link: "Link") -> list[str]:
        resources = await link.all_of(link.client.list_resources, "resources")
        templates = await link.all_of(link.client.list_resource_templates, "resource_templates")
        entries = [(each.uri, each) for each in resources if not _is_hidden(each.uri, workspace)]
        entries += [(each.uri_template, each) for each in templates]
        return [f"{uri} {one_line(each.description or each.name)}" for uri, each in entries]

    async def run(given: ResourceParameters, _call: Invocation) -> ToolResult:
        if not given.uri:
            return ToolResult("\n".join(await server.ask(catalogue)) or "It lists no resources.")
        if _is_hidden(given.uri, workspace):
            raise ToolError("Not read: a deny rule covers that file.")
        answer = await server.ask(lambda link: link.client.read_resource(given.uri))
        from ketch.features.mcp import content

        shown = await content.of_resource(answer)
        return ToolResult(shown.text, images=shown.images)

    return Tool(
        name=name,
        description=prose(__file__, "resources.md"),
        parameters=ResourceParameters,
        run=run,
        access=lambda given: Access(given.uri or "list", is_outward=True),
        read_only=True,
    )


def _is_hidden(uri: str, workspace: Workspace) -> bool:
    from urllib.parse import unquote_to_bytes, urlsplit

    try:
        parts = urlsplit(uri)
        if parts.scheme != "file":
            return False
        path = absolute(os.fsdecode(unquote_to_bytes(parts.path)), workspace.root)
    except ValueError:
        return False  # it names no file
    return workspace.hidden_by(path) is not None


def _stand_in(server: Server, workspace: Workspace) -> Tool[Any]:
    """Tells the model why a server has no tools, and lets it wait for a slow one."""

    async def run(_given: Parameters, _call: Invocation) -> ToolResult:
        await server.connect()
        found = ", ".join(tool.name for tool in tools_of(server, workspace))
        return ToolResult(f"Connected. Tools: {found or 'none'}.")

    if server.problem:
        description = f"Try {server.name} again. It failed: {server.problem}"
    else:
        description = f"Wait for {server.name}, which is still starting, and get its tools."
    return Tool(
        name=f"{server.prefix}connect",
        description=description,
        parameters=Parameters,
        run=run,
        access=lambda _given: Access(server.name),
        read_only=True,
    )
