"""A configured server. It is started when it is needed, and again after it has died."""

import asyncio
import re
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
# How long a server whose tools are not known is waited for: when it is named, and when it is not.
PATIENCE_SECONDS = 8.0
GLANCE_SECONDS = 1.5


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
        # The longest that it has been waited for in vain.
        self._waited = 0.0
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
        """Find out what it offers, if that is unknown."""
        if await self._keeps_waiting(PATIENCE_SECONDS):
            self._warn_once(f"MCP server {self.name}: It is slow to answer. /mcp has its log.")

    async def prepare_for_search(self, query: str) -> None:
        """Most searches are for something else. The model is told when its tools arrive."""
        if _words(self.label) & _words(query):
            await self.prepare()
        else:
            await self._keeps_waiting(GLANCE_SECONDS)

    async def _keeps_waiting(self, seconds: float) -> bool:
        """Whether it newly used up the time. One that has is not given as long again for a day."""
        await self.discover()
        if self.listing is not None:
            return False
        is_awaited = self.state == "starting" and seconds > self._waited
        if is_awaited:
            await self._connections[-1].wait(seconds)
        if self.state != "starting" or self.listing is not None:
            return False
        self.on_change(self)
        if is_awaited:
            self._waited = seconds
            self._save(None)
        return is_awaited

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
            self.listing = remembered.listing
            self._waited = remembered.waited if remembered.is_fresh else 0
            if self.listing is not None:
                self.on_change(self)
        return remembered

    def _save(self, listing: Listing | None) -> None:
        earlier, resolved = self._saving, self._resolved()

        async def save(resolved: McpServer) -> None:
            if earlier is not None:
                await earlier
            folder = self.host.paths.cache
            await asyncio.to_thread(remember, folder, resolved, listing, self._waited)

        if resolved is not None and self.host.keeps_files:
            self._saving = asyncio.create_task(save(resolved))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower())) - {"mcp", "server"}
