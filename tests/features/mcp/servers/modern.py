"""A server of the generation without a handshake, on the official SDK."""

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("modern")


@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "new", name="fresh")
    await context.notify_tools_changed()
    return context.request_context.protocol_version


server.run()
