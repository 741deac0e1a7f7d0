"""Talk to the installed `ketch mcp serve`: through the real client, or line by line."""

import asyncio
import functools
import json
import os
import subprocess
from contextlib import asynccontextmanager, contextmanager

from mcp import Client, StdioServerParameters
from mcp.server.stdio import stdio_server
from support.driver import COMMAND

from ketch import app
from ketch.config.paths import Paths
from ketch.engine.runtime import Launch
from ketch.frontends.acp import stdio
from ketch.frontends.mcp import leading
from ketch.frontends.mcp.asking import Asking
from ketch.frontends.mcp.member import Member
from ketch.frontends.mcp.server import serve
from ketch.frontends.mcp.transport import Lines


@asynccontextmanager
async def connected(backend, asking, **options):
    """The server in this process, on real pipes, which spares each test the library's import."""
    (requests, to_server), (from_server, replies) = os.pipe(), os.pipe()
    theirs = stdio.Pipes(os.fdopen(requests, "rb", 0), os.fdopen(replies, "wb", 0))
    ours = stdio.Pipes(os.fdopen(from_server, "rb", 0), os.fdopen(to_server, "wb", 0))

    @asynccontextmanager
    async def transport():
        async with stdio.streams(ours) as ends:
            lines = Lines(*ends)
            async with stdio_server(lines, lines) as streams:  # which is the same both ways
                try:
                    yield streams
                finally:
                    ends[1].close()
                    await streams[1].aclose()
                    await streams[0].aclose()

    serving = asyncio.create_task(serve(theirs, backend, asking))
    try:
        async with Client(transport(), **options) as connection:
            yield connection
    finally:
        await serving


@asynccontextmanager
async def as_lead(agent, flags=None, **options):
    asking = Asking()
    wanted = app.Options(
        cwd=agent.project,
        flags={"permissionMode": "bypassPermissions"} if flags is None else flags,
        resume=False,
        fork=False,
        trust=False,
        bare=False,
        timeout=None,
        launch=Launch(),
        responders=asking.responders,
        listeners_answer=False,
    )
    async with leading.opened(wanted, print) as lead:
        asking.secrets = lead.runtime.secrets
        async with connected(lead, asking, **options) as connection:
            yield connection


def as_member(agent, session_id):
    return connected(Member(Paths.discover(agent.project, os.environ), session_id), Asking())


def runs(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(test(**fixtures))

    return run


def client(agent, *flags, **options):
    arguments = ["mcp", "serve", *flags]
    server = StdioServerParameters(
        command=COMMAND, args=arguments, cwd=agent.project, env=dict(os.environ)
    )
    return Client(server, **options)


async def said(connection, tool, /, **arguments):
    result = await connection.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return result.content[0].text


async def refusal(connection, tool, /, **arguments):
    result = await connection.call_tool(tool, arguments)
    assert result.is_error, result.content[0].text
    return result.content[0].text


class Raw:
    def __init__(self, process):
        self.process = process

    def write(self, line):
        self.process.stdin.buffer.write(line + b"\n")
        self.process.stdin.flush()

    def send(self, method, params, **more):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **more}
        self.write(json.dumps(message).encode())

    def call(self, number, tool, /, **arguments):
        self.send("tools/call", {"name": tool, "arguments": arguments}, id=number)

    def read(self):
        return json.loads(self.process.stdout.readline())


@contextmanager
def raw(agent, *flags):
    with agent.start("mcp", "serve", *flags, stdin=subprocess.PIPE) as process:
        try:
            server = Raw(process)
            me = {"name": "test", "version": "1"}
            hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me}
            server.send("initialize", hello, id=0)
            assert server.read()["result"]["serverInfo"]["name"] == "ketch"
            server.send("notifications/initialized", {})
            yield server
        finally:
            process.kill()
