"""One life of a server, from its start to its end."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any

from ketch.config.settings import McpServer
from ketch.features.mcp import loading
from ketch.features.mcp.definition import Host, ServerError, resolve, transport_of
from ketch.features.mcp.listing import Listing
from ketch.features.mcp.process import running
from ketch.features.mcp.serverlog import ServerLog

if TYPE_CHECKING:
    from ketch.features.mcp.link import Link

log = logging.getLogger(__name__)
# Enough for npx or uvx to download the server first.
START_SECONDS = 60.0
_CLOSE_SECONDS = 1.5


class Connection:
    """It has a task of its own, since the SDK's client must be opened and closed in one task."""

    def __init__(
        self,
        name: str,
        definition: McpServer,
        host: Host,
        server_log: ServerLog,
        on_listing: Callable[[Listing], None],
        on_failure: Callable[["Connection"], None],
    ) -> None:
        self._name = name
        self._host = host
        self._log = server_log
        self._on_listing = on_listing
        self._on_failure = on_failure
        self.link: Link | None = None
        self.problem = ""
        # When the SDK had loaded, after which any delay is the server's.
        self.asked_at: asyncio.Future[float] = asyncio.get_running_loop().create_future()
        # It is ready, or never will be.
        self.settled = asyncio.Event()
        self.task = asyncio.create_task(self._live(definition))
        self.task.add_done_callback(lambda _task: self.settled.set())

    @property
    def is_over(self) -> bool:
        return self.settled.is_set() and (self.link is None or self.link.lost.is_set())

    async def wait(self, seconds: float) -> None:
        """Until it is settled, or the server has had this long in all."""
        settling: asyncio.Future[Any] = asyncio.create_task(self.settled.wait())
        try:
            await asyncio.wait([settling, self.asked_at], return_when=asyncio.FIRST_COMPLETED)
            if self.asked_at.done():
                left = self.asked_at.result() + seconds - asyncio.get_running_loop().time()
                await asyncio.wait([settling], timeout=max(left, 0))
        finally:
            settling.cancel()

    async def close(self) -> None:
        while not self.task.done():  # a second cancel cuts short a goodbye that hangs
            self.task.cancel()
            await asyncio.wait([self.task], timeout=_CLOSE_SECONDS)

    async def _live(self, definition: McpServer) -> None:
        self._log.note("Starting.")
        try:
            await self._serve(resolve(definition, self._host))
        except TimeoutError:
            self.problem = f"It did not answer within {START_SECONDS:g} seconds of its start."
        except ServerError as error:
            self.problem = str(error)
        except Exception as error:
            log.exception("The connection to %s crashed", self._name)
            self.problem = f"The client failed: {error!r}."
        if not self.task.cancelling():
            self.problem = self._host.secrets.redact(self.problem)
            self._log.note(self.problem)
            self._on_failure(self)

    async def _serve(self, server: McpServer) -> None:
        async with AsyncExitStack() as stack:
            process = None
            if transport_of(server) == "stdio":
                starting = running(server, self._host.environ, self._log)
                process = await stack.enter_async_context(starting)
            await loading.load("link")
            from ketch.features.mcp.link import Link

            self.asked_at.set_result(asyncio.get_running_loop().time())
            link = Link(self._name, self._host, self._log, self._on_listing)
            async with asyncio.timeout(START_SECONDS) as limit, link.opened(server, process):
                limit.reschedule(None)
                self.link = link
                self.settled.set()
                self.problem = await link.until_lost()
