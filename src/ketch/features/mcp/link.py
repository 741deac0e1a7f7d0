"""An open conversation with one server, through the SDK's client."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import httpx2
from mcp import Client, MCPError, types
from mcp.client.oauth import OAuthError
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from ketch import __version__
from ketch.config.settings import McpServer
from ketch.features.mcp import failures, transports
from ketch.features.mcp.definition import Host, ServerError
from ketch.features.mcp.listing import Listing, PromptArgument, PromptInfo, ToolInfo
from ketch.features.mcp.process import ServerProcess
from ketch.features.mcp.serverlog import ServerLog

T = TypeVar("T")
MAX_PAGES = 100
MAX_ITEMS = 2000
_RELIST_SECONDS = 10
_PAUSE_SECONDS = 2
# What a request can raise. The SDK has RuntimeError for answers that it cannot act on.
_FAILURES = (MCPError, OAuthError, ValueError, RuntimeError)


class LostError(ServerError):
    """The link is of no more use."""


class ForgottenError(LostError):
    """The server has dropped the session, and so did not act on the request."""


class Link:
    def __init__(
        self, name: str, host: Host, log: ServerLog, on_listing: Callable[[Listing], None]
    ) -> None:
        self._name = name
        self._host = host
        self._log = log
        self._on_listing = on_listing
        self._changed = asyncio.Event()
        self._relisting = asyncio.Lock()
        self._refusal: httpx2.Response | None = None
        self._cause = ""
        self.lost = asyncio.Event()
        self.was_forgotten = False

    @asynccontextmanager
    async def opened(self, server: McpServer, process: ServerProcess | None) -> AsyncIterator[None]:
        """It must be left in the task that entered it. Any failure raises ServerError."""
        failures.current_log.set(self._log)
        self._process = process
        if process is None:
            transport = transports.over_http(server, self._host, self._notice_response)
        else:
            transport = transports.over_stdio(process, self._log, self.lost.set)
        self.client = Client(
            transport,
            client_info=types.Implementation(name="ketch", version=__version__),
            message_handler=self._notice_message,
            cache=None,
            # A result that strays from its schema is still of use, and its call has had effects.
            validate_tool_results=False,
        )
        try:
            async with self.client, asyncio.TaskGroup() as group:
                watchers = [group.create_task(self._listen())]
                await self._list()
                watchers.append(group.create_task(self._follow_changes()))
                yield
                for watcher in watchers:
                    watcher.cancel()
        except Exception as error:
            raise ServerError(await self._explain(error)) from error
        finally:
            self.lost.set()

    async def until_lost(self) -> str:
        """Gives the cause."""
        await self.lost.wait()
        return self._cause or await self._explain(ConnectionClosedError(0, ""))

    async def ask(self, request: Callable[["Link"], Awaitable[T]]) -> T:
        try:
            return await request(self)
        except _FAILURES as error:
            cause = await self._explain(error)
            is_forgotten = isinstance(error, SessionNotFoundError)
            is_closed = isinstance(error, ConnectionClosedError) or self.lost.is_set()
            if not (is_forgotten or is_closed or self._is_session_refused()):
                raise ServerError(cause) from error
            self._cause = self._cause or cause
            self.was_forgotten |= is_forgotten
            self.lost.set()
            raise (ForgottenError if is_forgotten else LostError)(cause) from error

    async def catch_up(self) -> None:
        """List again, if the server has told of a change."""
        async with self._relisting:
            if self._changed.is_set():
                self._changed.clear()
                try:
                    async with asyncio.timeout(_RELIST_SECONDS):
                        await self._list()
                except (*_FAILURES, TimeoutError) as error:
                    self._log.note(f"Kept its old lists. {failures.explain(error, self._name)}")

    async def all_of(self, fetch: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
        """Every page of a list. A server that lacks the list has none of its items."""
        items: list[Any] = []
        cursors: list[str | None] = [None]
        while len(cursors) <= MAX_PAGES and len(items) < MAX_ITEMS:
            try:
                page = await fetch(cursor=cursors[-1])
            except MCPError as error:
                if error.code != types.METHOD_NOT_FOUND or isinstance(error, SessionNotFoundError):
                    raise
                return items
            items += getattr(page, field)
            if not page.next_cursor or page.next_cursor in cursors:
                if len(items) <= MAX_ITEMS:
                    return items
                break
            cursors.append(page.next_cursor)
        items = items[:MAX_ITEMS]
        self._host.warn(f"MCP server {self._name}: Only its first {len(items)} {field} are used.")
        return items

    async def _list(self) -> None:
        client, offers = self.client, self.client.server_capabilities
        tools = await self.all_of(client.list_tools, "tools") if offers.tools else []
        prompts = await self.all_of(client.list_prompts, "prompts") if offers.prompts else []
        self.listing = Listing(
            [_tool_info(tool) for tool in tools],
            [_prompt_info(prompt) for prompt in prompts],
            has_resources=offers.resources is not None,
            instructions=client.instructions or "",
        )
        self._on_listing(self.listing)

    async def _follow_changes(self) -> None:
        while True:
            await self._changed.wait()
            await self.catch_up()
            await asyncio.sleep(_PAUSE_SECONDS)  # a server may tell of a change with each list

    async def _listen(self) -> None:
        """Since 2026-07-28, a server tells of changes only to those who ask."""
        offers = self.client.server_capabilities
        if not any(each and each.list_changed for each in (offers.tools, offers.prompts)):
            return
        while True:
            try:
                listening = self.client.listen(tools_list_changed=True, prompts_list_changed=True)
                async with listening as changes:
                    async for _ in changes:
                        self._changed.set()
            except ListenNotSupportedError:
                return
            except SubscriptionLost:
                self._log.note("The stream of changes broke off.")
            except _FAILURES as error:
                self._log.note(f"Changes are not followed. {failures.explain(error, self._name)}")
                return
            await asyncio.sleep(_PAUSE_SECONDS)
            self._changed.set()  # one may have been missed

    async def _notice_message(self, message: object) -> None:
        match message:
            case types.ToolListChangedNotification() | types.PromptListChangedNotification():
                self._changed.set()
            case types.LoggingMessageNotification(params=params):
                self._log.write(f"{params.level}: {params.data}\n".encode("utf-8", "replace"))

    def _notice_response(self, response: httpx2.Response) -> None:
        """The SDK's errors leave the status out."""
        if response.request.method == "POST":
            self._refusal = response if response.is_error else None

    def _is_session_refused(self) -> bool:
        """Many servers answer 400 to a session that they do not know, where 404 is the rule."""
        if self._refusal is None or self._refusal.status_code != httpx2.codes.BAD_REQUEST:
            return False
        return "mcp-session-id" in self._refusal.request.headers

    async def _explain(self, error: BaseException) -> str:
        cause = failures.innermost(error)
        if self._process is not None and isinstance(cause, ConnectionClosedError):
            return await self._process.ending()
        words = failures.explain(cause, self._name)
        if self._refusal is not None and type(cause) is MCPError:
            return f"HTTP {self._refusal.status_code}. {words}"
        return words


def _tool_info(tool: types.Tool) -> ToolInfo:
    schema = {key: value for key, value in tool.input_schema.items() if key != "$schema"}
    is_read_only = bool(tool.annotations and tool.annotations.read_only_hint)
    return ToolInfo(tool.name, tool.description or tool.title or "", schema, is_read_only)


def _prompt_info(prompt: types.Prompt) -> PromptInfo:
    arguments = [PromptArgument(each.name, bool(each.required)) for each in prompt.arguments or []]
    return PromptInfo(prompt.name, prompt.description or prompt.title or "", arguments)
