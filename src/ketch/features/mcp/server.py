"""A configured server. It is started when it is needed, and again after it has died."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cache
from typing import TYPE_CHECKING, Literal, TypeVar

import msgspec

from ketch.config.settings import McpServer
from ketch.errors import ToolError
from ketch.features.mcp.connection import Connection
from ketch.features.mcp.definition import Host, ServerError, resolve
from ketch.features.mcp.listing import Listing, Remembered, recall, remember
from ketch.features.mcp.serverlog import ServerLog

if TYPE_CHECKING:
    from ketch.features.mcp.link import Link

T = TypeVar("T")
State = Literal["disabled", "not started", "starting", "connected", "failed"]
# How long a search waits for a server whose tools are not known.
PATIENCE_SECONDS = 8.0


class Server:
    def __init__(self, name: str, label: str, definition: McpServer, host: Host) -> None:
        self.name = name
        self.label = label
        self.prefix = f"mcp__{label}__"
        self.definition = definition
        self._warn_once = cache(host.warn)
        self.host = msgspec.structs.replace(host, warn=self._warn_once)
        log_path = host.paths.state / "logs" / f"mcp-{label}.log"
        self.log = ServerLog(log_path if host.keeps_files else None, host.secrets)
        self.listing: Listing | None = None
        self.on_change: Callable[[Server], None] = lambda _server: None
        # The last is the one in use. Any before it are ending.
        self._connections: list[Connection] = []
        self._recalling: asyncio.Task[Remembered | None] | None = None
        self._saving: asyncio.Task[None] | None = None
        self._is_slow = False
        self._is_closed = False

    @property
    def state(self) -> State:
        if self.definition.disabled:
            return "disabled"
        if not self._connections:
            return "not started"
        if self._connections[-1].is_over or self.problem:
            return "failed"
        return "connected" if self._connections[-1].link else "starting"

    @property
    def problem(self) -> str:
        return self._connections[-1].problem if self._connections else ""

    async def recall(self) -> Remembered | None:
        """Take what an earlier session found out."""
        self._recalling = self._recalling or asyncio.create_task(self._read_cache())
        return await asyncio.shield(self._recalling)

    async def discover(self) -> None:
        """Start it in the background, unless what it offers is known and recent."""
        remembered = await self.recall()
        is_stale = remembered is not None and not remembered.is_fresh and not self._saving
        if (self.listing is None or is_stale) and self.state == "not started":
            self._start()

    async def prepare(self) -> None:
        """Find out what it offers, if that is unknown. A slow server is waited for only once."""
        await self.discover()
        if self.listing is not None:
            return
        if self.state == "starting" and not self._is_slow:
            await self._connections[-1].wait(PATIENCE_SECONDS)
            if self.state == "starting" and self.listing is None:
                self._is_slow = True
                self._warn_once(f"MCP server {self.name}: It is slow to answer. /mcp has its log.")
                self._save(None)
        if self.state == "starting":
            self.on_change(self)

    async def connect(self) -> "Link":
        if self.state in ("not started", "failed"):
            self._start()
        if not self._connections:
            raise self._error("It is disabled.")
        connection = self._connections[-1]
        await connection.settled.wait()
        if connection.link is None:
            raise self._error(connection.problem or "It was stopped.")
        return connection.link

    async def ask(self, request: Callable[["Link"], Awaitable[T]], may_repeat: bool = True) -> T:
        link = await self.connect()
        from ketch.features.mcp.link import ForgottenError, LostError

        seconds = self.definition.timeout
        try:
            async with asyncio.timeout(seconds):
                answer = await link.ask(request)
        except TimeoutError as error:
            cause = f"No answer within its timeout of {seconds:g} seconds. It may still have acted."
            raise self._error(cause) from error
        except LostError as error:
            if isinstance(error, ForgottenError) and may_repeat:
                return await self.ask(request, may_repeat=False)
            raise self._error(f"{error} It may have acted. The next call restarts it.") from error
        except ServerError as error:
            raise self._error(str(error)) from error
        await link.catch_up()  # so that tools which this call added are announced with its result
        return answer

    async def stop(self) -> None:
        """The next use starts it again."""
        stopping, self._connections = self._connections, []
        await asyncio.gather(*(connection.close() for connection in stopping))

    async def close(self) -> None:
        self._is_closed = True
        self.on_change = lambda _server: None
        await self.stop()
        if unfinished := [task for task in (self._recalling, self._saving) if task]:
            await asyncio.wait(unfinished)
        await self.log.close()

    def _start(self) -> None:
        if not self._is_closed:
            ending = [each for each in self._connections if not each.task.done()]
            fresh = Connection(
                self.name, self.definition, self.host, self.log, self._take, self._notice_failure
            )
            self._connections = [*ending, fresh]

    def _take(self, listing: Listing) -> None:
        if listing != self.listing or self.state == "starting":
            self.listing = listing
            self._save(listing)
            self.on_change(self)

    def _notice_failure(self, connection: Connection) -> None:
        if connection.link is not None and connection.link.was_forgotten:
            return  # sessions expire, and nothing was lost
        where = f" Log: {self.log.path}" if self.log.path and self.log.last_words() else ""
        self._warn_once(f"MCP server {self.name}: {connection.problem}{where}")
        if self.listing is None:
            self.on_change(self)

    def _error(self, cause: str) -> ToolError:
        return ToolError(self.host.secrets.redact(f"MCP server {self.name}: {cause}"))

    def _resolved(self) -> McpServer | None:
        try:
            return resolve(self.definition, self.host)
        except ServerError:
            return None  # starting it names the cause

    async def _read_cache(self) -> Remembered | None:
        if (resolved := self._resolved()) is None:
            return None
        remembered = await asyncio.to_thread(recall, self.host.paths.cache, resolved)
        if remembered is not None and self.listing is None:
            self.listing, self._is_slow = remembered.listing, remembered.listing is None
            if self.listing is not None:
                self.on_change(self)
        return remembered

    def _save(self, listing: Listing | None) -> None:
        earlier, resolved = self._saving, self._resolved()

        async def save(resolved: McpServer) -> None:
            if earlier is not None:
                await earlier
            await asyncio.to_thread(remember, self.host.paths.cache, resolved, listing)

        if resolved is not None and self.host.keeps_files:
            self._saving = asyncio.create_task(save(resolved))
