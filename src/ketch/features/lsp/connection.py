"""JSON-RPC with a server's process, through pygls. It is slow to import, so do that in a thread."""

import asyncio
import logging
import signal
import threading
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from lsprotocol.types import ResponseError, ResponseErrorMessage
from pygls.client import JsonRPCClient
from pygls.exceptions import JsonRpcException
from pygls.io_ import run_async
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCProtocol,
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
)

from ketch.engine.processes import signal_group, start_with, wait_at_most
from ketch.features.lsp.catalog import Program
from ketch.features.lsp.failures import RefusalError, ServerError, of_exit
from ketch.text import human_size

log = logging.getLogger(__name__)
# Without a handler, its complaints about a server would be printed over the screen.
logging.getLogger("pygls").addHandler(logging.NullHandler())

MAX_MESSAGE_BYTES = 50_000_000
_KEPT_ERROR_BYTES = 20_000
_GRACE_SECONDS = 0.5
Handlers = Mapping[str, Callable[[Any], Any]]


class _PlainProtocol(JsonRPCProtocol):
    """Leaves payloads as JSON. By default a class would be made for each object in them."""

    def structure_message(self, data: dict[str, Any]) -> Any:
        if data.get("jsonrpc") != self.VERSION:
            return data
        method, params = data.get("method"), data.get("params")
        if "id" not in data:
            return JsonRPCNotification(str(method), self.VERSION, params)
        if method is not None:
            return JsonRPCRequestMessage(data["id"], method, self.VERSION, params)
        if error := data.get("error"):
            failure = ResponseError(error.get("code", 0), str(error.get("message")))
            return ResponseErrorMessage(id=data["id"], error=failure)
        return JsonRPCResponseMessage(data["id"], self.VERSION, data.get("result"))


class _Output(asyncio.SubprocessProtocol):
    """Reports the exit at once, even if a child of the server keeps the pipes open."""

    def __init__(self) -> None:
        self.messages = asyncio.StreamReader(limit=MAX_MESSAGE_BYTES)
        self.last_errors = b""
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self.messages.feed_data(data)
        else:
            self.last_errors = (self.last_errors + data)[-_KEPT_ERROR_BYTES:]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.messages.feed_eof()

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()

    async def readline(self) -> bytes:
        return await self.messages.readline()

    async def readexactly(self, n: int) -> bytes:
        if n > MAX_MESSAGE_BYTES:
            raise ValueError(n)
        return await self.messages.readexactly(n)


class Connection:
    def __init__(
        self, transport: asyncio.SubprocessTransport, output: _Output, handlers: Handlers
    ) -> None:
        self._transport = transport
        self._output = output
        self._protocol = JsonRPCClient(_PlainProtocol).protocol
        self._protocol.fm.features.update(handlers)
        stdin = transport.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        self._stdin = stdin
        self._protocol.set_writer(stdin)
        self._was_killed_because = ""
        # Ends with the process, and gives the cause.
        self.ended = asyncio.create_task(self._serve())

    @classmethod
    async def open(cls, program: Program, root: Path, handlers: Handlers) -> "Connection":
        try:
            transport, output = await start_with(
                _Output,
                program.executable,
                *program.definition.args,
                cwd=root,
                env=program.environ,
            )
        except (OSError, ValueError) as error:
            raise ServerError(f"cannot start: {error}") from error
        return cls(transport, output, handlers)

    def notify(self, method: str, params: object) -> None:
        if not self._stdin.is_closing():
            self._protocol.notify(method, params)

    async def request(self, method: str, params: object, seconds: float) -> Any:
        if self._stdin.is_closing():
            self.kill()
            raise ServerError(await asyncio.shield(self.ended))
        number = uuid.uuid4().hex
        answer = asyncio.wrap_future(self._protocol.send_request(method, params, msg_id=number))
        try:
            await asyncio.wait(
                [answer, self.ended], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
            )
            if answer.done():
                return answer.result()
            if self.ended.done():
                raise ServerError(self.ended.result())
            raise TimeoutError
        except JsonRpcException as error:
            raise RefusalError(error.code, error.message) from error
        finally:
            if answer.cancel():
                self.notify("$/cancelRequest", {"id": number})
            else:
                answer.exception()  # or asyncio reports one that came with a cancellation

    def kill(self, because: str = "") -> None:
        self._was_killed_because = self._was_killed_because or because
        if not self.ended.done():
            signal_group(self._transport.get_pid(), signal.SIGKILL)

    async def close(self) -> None:
        try:
            await self.request("shutdown", None, _GRACE_SECONDS)
            self.notify("exit", None)
            self._stdin.close()
            await wait_at_most(self._output.exited, _GRACE_SECONDS)
        except (ServerError, TimeoutError) as error:
            log.debug("A language server did not shut down by itself: %r", error)
        finally:
            self.kill()
            await asyncio.shield(self.ended)

    async def _serve(self) -> str:
        reading = asyncio.create_task(self._read())
        try:
            await self._output.exited.wait()
            self.kill()  # what it has started
            await wait_at_most(self._output.drained, _GRACE_SECONDS)
        finally:
            self.kill()
            reading.cancel()
            self._transport.close()
        if self._was_killed_because:
            return self._was_killed_because
        return of_exit(self._transport.get_returncode(), self._output.last_errors)

    async def _read(self) -> None:
        try:
            await run_async(threading.Event(), self._output, self._protocol, log)
        except ValueError:
            self.kill(f"sent a message of over {human_size(MAX_MESSAGE_BYTES)}")
        except asyncio.IncompleteReadError:
            log.debug("A language server's output ended inside a message")
        await wait_at_most(self._output.exited, _GRACE_SECONDS)
        if not self._output.exited.is_set():
            self.kill("closed its output")
