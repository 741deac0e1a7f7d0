"""A server that runs as a child process.

The SDK's own launcher drops stray output, hides the exit code, takes lines of any length, and
gives a silent server seconds to leave. This one can also start while the SDK still loads.
"""

import asyncio
import signal
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import cast

from ketch.config.settings import McpServer
from ketch.engine.processes import signal_group, start_with, wait_at_most
from ketch.features.mcp.definition import ServerError
from ketch.features.mcp.serverlog import ServerLog
from ketch.text import human_size

MAX_MESSAGE_BYTES = 32_000_000
_GRACE_SECONDS = 0.5


class ServerProcess(asyncio.SubprocessProtocol):
    def __init__(self, log: ServerLog) -> None:
        self._log = log
        self._stdout = asyncio.StreamReader(MAX_MESSAGE_BYTES)
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()
        self._has_overrun = False
        self.has_answered = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        self._stdout.set_transport(cast(asyncio.Transport, self._transport.get_pipe_transport(1)))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        (self._stdout.feed_data if fd == 1 else self._log.write)(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._stdout.feed_eof()
        elif fd == 2:
            self._drained.set()

    def process_exited(self) -> None:
        self._exited.set()
        # What it started would outlive it, and keep its pipes open.
        self._signal(signal.SIGKILL)
        asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._transport.close)

    def send(self, line: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(line + b"\n")

    async def receive(self) -> bytes:
        """A line, or nothing at the end."""
        await asyncio.sleep(0)  # or a flood of lines would starve the session
        try:
            return await self._stdout.readline()
        except ValueError:
            self._has_overrun = True
            return b""

    async def ending(self) -> str:
        """Why its output has ended."""
        if self._has_overrun:
            return f"It sent a message of over {human_size(MAX_MESSAGE_BYTES)}."
        await wait_at_most(self._exited, _GRACE_SECONDS)
        await wait_at_most(self._drained, _GRACE_SECONDS)
        code = self._transport.get_returncode()
        if code is None:
            how = "It closed its output"
        else:
            how = f"It ended with exit code {code}" if code >= 0 else f"Signal {-code} ended it"
        words = self._log.last_words().rstrip(".")
        return f"{how}: {words}." if words else f"{how}."

    async def stop(self) -> None:
        try:
            self._stdin.close()
            if self.has_answered:
                await wait_at_most(self._exited, _GRACE_SECONDS)
            if not self._exited.is_set():
                self._signal(signal.SIGTERM)
                await wait_at_most(self._exited, _GRACE_SECONDS)
        finally:
            if not self._exited.is_set():
                self._signal(signal.SIGKILL)
                await wait_at_most(self._exited, _GRACE_SECONDS)
            self._transport.close()

    def _signal(self, number: int) -> None:
        signal_group(self._transport.get_pid(), number)


@asynccontextmanager
async def running(
    server: McpServer, environ: Mapping[str, str], log: ServerLog
) -> AsyncIterator[ServerProcess]:
    process = ServerProcess(log)
    command = server.command or ""
    try:
        await start_with(
            lambda: process,
            command,
            *server.args,
            cwd=server.cwd,
            env={**environ, **server.env},
        )
    except OSError as error:
        is_command = error.filename in (None, command)
        subject = f"run {command}" if is_command else f"enter the folder {server.cwd}"
        cure = ' Put its arguments in "args".' if is_command and " " in command else ""
        raise ServerError(f"Cannot {subject}: {error.strerror}.{cure}") from error
    except ValueError as error:
        raise ServerError(f"Cannot run {command}: {error}.") from error
    try:
        yield process
    finally:
        await process.stop()
