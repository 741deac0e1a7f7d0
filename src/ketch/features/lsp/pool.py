"""Start servers when they are needed, stop idle ones, and bound restarts."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ketch.engine.runtime import Runtime
from ketch.errors import ToolError
from ketch.features.lsp.catalog import Program
from ketch.features.lsp.failures import ServerError
from ketch.features.lsp.server import Server

IDLE_SECONDS = 300.0
MAX_FAILURES = 3
FAILURE_MEMORY_SECONDS = 600


class Pool:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._slots: dict[str, _Slot] = {}

    @asynccontextmanager
    async def using(self, program: Program) -> AsyncIterator[Server]:
        """The server, for one caller at a time and in the order of asking."""
        slot = self._slots.setdefault(program.name, _Slot(program.name, self._runtime))
        async with slot.lock:
            slot.keep_awake()
            try:
                yield await slot.running(program)
            except ServerError as error:
                slot.notice_exit()
                raise ToolError(slot.describe(error)) from error
            finally:
                slot.stop_when_idle()

    def expect_changes(self) -> None:
        for slot in self._slots.values():
            if slot.server is not None:
                slot.server.may_be_stale = True

    async def stop(self) -> None:
        await asyncio.gather(*(slot.close() for slot in self._slots.values()))


class _Slot:
    def __init__(self, name: str, runtime: Runtime) -> None:
        self.lock = asyncio.Lock()
        self.server: Server | None = None
        self._name = name
        self._runtime = runtime
        self._failed_at: list[float] = []
        self._last_failure = ""
        self._idle_timer: asyncio.TimerHandle | None = None
        self._stopping: set[asyncio.Task[None]] = set()

    def describe(self, problem: object) -> str:
        return f"The language server {self._name} {str(problem).rstrip('.')}."

    async def running(self, program: Program) -> Server:
        self.notice_exit()
        if self.server is not None:
            return self.server
        since = time.monotonic() - FAILURE_MEMORY_SECONDS
        self._failed_at = [moment for moment in self._failed_at if moment > since]
        if len(self._failed_at) >= MAX_FAILURES:
            raise ServerError(f"keeps failing, so it is not restarted. It {self._last_failure}")
        server = Server(program, self._runtime.workspace)
        try:
            await server.start()
        except ServerError as error:
            self._count_failure(str(error))
            raise
        self.server = server
        return server

    def notice_exit(self) -> None:
        if self.server is not None and self.server.connection.ended.done():
            self._count_failure(self.server.connection.ended.result())
            self.server = None

    def _count_failure(self, cause: str) -> None:
        if not self._last_failure:
            self._runtime.warn(self._runtime.secrets.redact(self.describe(cause)))
        self._last_failure = cause
        self._failed_at.append(time.monotonic())

    def keep_awake(self) -> None:
        if self._idle_timer is not None:
            self._idle_timer.cancel()

    def stop_when_idle(self) -> None:
        self._idle_timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._begin_stopping)

    def _begin_stopping(self) -> None:
        server, self.server = self.server, None
        if server is not None:
            stopping = asyncio.create_task(server.connection.close())
            self._stopping.add(stopping)
            stopping.add_done_callback(self._stopping.discard)

    async def close(self) -> None:
        self.keep_awake()
        self._begin_stopping()
        await asyncio.gather(*self._stopping)
