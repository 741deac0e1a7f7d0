"""The streams that the SDK's client talks over."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import anyio
import anyio.to_thread
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCMessage, jsonrpc_message_adapter

from ketch.config.settings import McpServer
from ketch.features.mcp import oauth
from ketch.features.mcp.definition import Host, transport_of
from ketch.features.mcp.process import MAX_MESSAGE_BYTES, ServerProcess
from ketch.features.mcp.serverlog import ServerLog
from ketch.text import well_formed

# Streams stay open while nothing happens. Each request has a limit of its own.
_TIMEOUT = httpx2.Timeout(30, read=None)


@asynccontextmanager
async def over_stdio(
    process: ServerProcess, log: ServerLog, on_end: Callable[[], None]
) -> AsyncIterator[Any]:
    deliver, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, collect = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        while line := await process.receive():
            if message := message_in(line):
                process.has_answered = True
                await deliver.send(SessionMessage(message))
            else:
                log.write(line)
        on_end()
        deliver.close()

    async def write() -> None:
        async for each in collect:
            process.send(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode())

    with deliver, incoming, outgoing, collect:
        async with anyio.create_task_group() as group:
            group.start_soon(read)
            group.start_soon(write)
            yield incoming, outgoing
            group.cancel_scope.cancel()


def message_in(line: bytes) -> JSONRPCMessage | None:
    """None for noise. Noise without a newline may also come before a message."""
    if b'"jsonrpc"' not in line:
        return None
    text = line[line.find(b"{") :].decode("utf-8", "replace")
    try:
        if "\\ud" in text or "\\uD" in text:  # JavaScript cuts strings inside surrogate pairs
            text = well_formed(json.dumps(json.loads(text), ensure_ascii=False))
        return jsonrpc_message_adapter.validate_json(text, by_name=False)
    except (ValueError, RecursionError):
        return None


@asynccontextmanager
async def over_http(
    server: McpServer, host: Host, on_response: Callable[[httpx2.Response], None]
) -> AsyncIterator[Any]:
    async def watch(response: httpx2.Response) -> None:
        on_response(response)

    url = server.url or ""
    headers = {name: value.strip() for name, value in server.headers.items()}
    auth = await oauth.stored_auth(server, host) if oauth.applies_to(server) else None
    # In a thread, as it reads the system's certificates.
    client = await anyio.to_thread.run_sync(
        lambda: httpx2.AsyncClient(
            headers=headers, auth=auth, timeout=_TIMEOUT, event_hooks={"response": [watch]}
        )
    )

    def same_client(headers: object = None, timeout: object = None, auth: object = None) -> Any:
        return client

    async with AsyncExitStack() as stack:
        if transport_of(server) == "sse":
            transport = sse_client(
                url, httpx_client_factory=same_client, max_sse_event_size=MAX_MESSAGE_BYTES
            )
        else:
            transport = streamable_http_client(
                url,
                http_client=await stack.enter_async_context(client),
                max_sse_event_size=MAX_MESSAGE_BYTES,
                keep_open_on_network_error=True,
            )
        yield await stack.enter_async_context(transport)
