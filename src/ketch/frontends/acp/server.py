"""The protocol's methods. The SDK calls each by its name, with the request's fields."""

import asyncio
import logging
import signal
from typing import Any, cast

import acp
from acp import schema

from ketch import __version__
from ketch.errors import UsageError
from ketch.frontends.acp import content, controls, failures, stdio, stored
from ketch.frontends.acp.chat import Chat
from ketch.frontends.acp.opening import Flags, Server, Wanted

log = logging.getLogger(__name__)
_CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
    mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
    session_capabilities=schema.SessionCapabilities(
        list=schema.SessionListCapabilities(),
        close=schema.SessionCloseCapabilities(),
        additional_directories=schema.SessionAdditionalDirectoriesCapabilities(),
    ),
)
_LOGIN = schema.AuthMethodAgent(
    id="login",
    name="Use the key from `ketch auth login`",
    description="Run `ketch auth login` in a terminal, and then choose this.",
)


async def serve(pipes: stdio.Pipes, flags: Flags) -> None:
    """Until the editor closes stdin, or ends the process."""
    agent = Agent(flags)
    async with stdio.streams(pipes) as (reader, writer):
        serving = asyncio.create_task(acp.run_agent(cast(acp.Agent, agent), writer, reader))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
        try:
            await serving
        finally:
            await agent.close()


class Agent:
    def __init__(self, flags: Flags) -> None:
        self._flags = flags
        self._files = schema.FileSystemCapabilities()
        self._chats: dict[str, Chat] = {}
        self._greetings: set[asyncio.Task[None]] = set()

    def on_connect(self, client: acp.Client) -> None:
        self._client = client

    async def close(self) -> None:
        for greeting in self._greetings:
            greeting.cancel()
        closings = [chat.close() for chat in self._chats.values()]
        for outcome in await asyncio.gather(*closings, return_exceptions=True):
            if outcome is not None:
                raise outcome

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None, **_: Any
    ) -> schema.InitializeResponse:
        if client_capabilities is not None and client_capabilities.fs is not None:
            self._files = client_capabilities.fs
        return schema.InitializeResponse(
            protocol_version=1,
            agent_capabilities=_CAPABILITIES,
            auth_methods=[_LOGIN],
            agent_info=schema.Implementation(name="ketch", version=__version__),
        )

    async def authenticate(self, method_id: str, **_: Any) -> None:
        """Keys are read as each session opens, and which one is needed depends on its project."""
        with failures.reported():
            if method_id != _LOGIN.id:
                raise UsageError(f"There is no way to log in called {method_id!r}.")

    async def new_session(
        self,
        cwd: str,
        mcp_servers: list[Server],
        additional_directories: list[str] | None,
        **_: Any,
    ) -> schema.NewSessionResponse:
        with failures.reported():
            chat = await self._open(Wanted(cwd, mcp_servers, additional_directories or []))
        self._greet_after_response(chat)
        return schema.NewSessionResponse(
            session_id=chat.session.id,
            modes=controls.modes(chat.session.mode),
            config_options=chat.relay.options(),
        )

    async def load_session(
        self,
        cwd: str,
        session_id: str,
        mcp_servers: list[Server],
        additional_directories: list[str] | None,
        **_: Any,
    ) -> schema.LoadSessionResponse:
        with failures.reported():
            is_stored = await stored.exists(cwd, session_id)
            chat = self._chats.get(session_id)
            if chat is None and not is_stored:
                raise failures.unknown_session(session_id)
            wanted = Wanted(cwd, mcp_servers, additional_directories or [], session_id)
            chat = chat or await self._open(wanted)
            await chat.replay(cwd)
        self._greet_after_response(chat)
        return schema.LoadSessionResponse(
            modes=controls.modes(chat.session.mode), config_options=chat.relay.options()
        )

    async def list_sessions(
        self, cwd: str | None, cursor: str | None, **_: Any
    ) -> schema.ListSessionsResponse:
        with failures.reported():
            return await stored.page(cwd, cursor)

    async def close_session(self, session_id: str, **_: Any) -> None:
        chat = self._chat(session_id)
        del self._chats[session_id]
        with failures.reported():
            await chat.close()

    async def prompt(
        self, session_id: str, prompt: list[content.Block], **_: Any
    ) -> schema.PromptResponse:
        with failures.reported():
            return schema.PromptResponse(stop_reason=await self._chat(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if chat := self._chats.get(session_id):
            chat.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        with failures.reported():
            await self._chat(session_id).configure(controls.MODE, mode_id)

    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        chat = self._chat(session_id)
        with failures.reported():
            await chat.configure(config_id, value)
        return schema.SetSessionConfigOptionResponse(config_options=chat.relay.options())

    def _chat(self, session_id: str) -> Chat:
        if session_id not in self._chats:
            raise failures.unknown_session(session_id)
        return self._chats[session_id]

    async def _open(self, wanted: Wanted) -> Chat:
        chat = Chat(self._client)
        await chat.open(self._flags, wanted, self._files)
        self._chats[chat.session.id] = chat
        return chat

    def _greet_after_response(self, chat: Chat) -> None:
        """An editor drops updates for a session whose id it has not had yet."""
        request = asyncio.current_task()
        assert request is not None

        async def greet() -> None:
            await asyncio.wait([request])  # behind the SDK, which waits to send the response
            try:
                await chat.relay.send_commands()
            except ConnectionError as error:
                log.debug("The editor left before it had the commands: %s", error)

        greeting = asyncio.create_task(greet())
        self._greetings.add(greeting)
        greeting.add_done_callback(self._greetings.discard)
