"""Puts a session's servers behind the gateway, and their prompts among the commands."""

import asyncio

import msgspec

from ketch.config.settings import McpServer
from ketch.engine import foreign_names
from ketch.engine.events import QuestionRequest
from ketch.engine.registry import Promise
from ketch.engine.runtime import Runtime
from ketch.engine.slash import SlashCommand
from ketch.engine.toolpath import After
from ketch.engine.tools import Invocation, ToolResult
from ketch.features.mcp import prompts, tools
from ketch.features.mcp.definition import Host, secrets_of, transport_of
from ketch.features.mcp.server import Server
from ketch.llm.messages import Reply

_MAX_INSTRUCTIONS = 2000


class Hub:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._registry = runtime.tools.registry
        self._host = Host(
            runtime.config.paths,
            lambda: runtime.workspace.root,
            runtime.workspace.environ,
            runtime.secrets,
            runtime.warn,
            runtime.settings.session_persist,
        )
        self.servers: dict[str, Server] = {}
        self._discovering: dict[Server, asyncio.Task[object]] = {}
        self._instructed: set[Server] = set()
        runtime.seams.reply_watchers.append(self._discover_after)
        runtime.seams.move_watchers.append(self._follow_move)
        runtime.tools.add_after(After.SENSORS, self._add_instructions)
        runtime.commands.live_sources.append(self._prompts)
        runtime.commands.awaiters.append(self._await_prompt)
        runtime.conversation.rewind_listeners.append(self._instructed.clear)

    async def define(self, definitions: dict[str, McpServer]) -> None:
        """Make these the servers. One that is unchanged keeps running."""
        labels = foreign_names.labels(definitions)
        for name, server in list(self.servers.items()):
            if (server.definition, server.label) != (definitions.get(name), labels.get(name)):
                await self._remove(server)
        for name, definition in definitions.items():
            if name not in self.servers:
                self._add(Server(name, labels[name], definition, self._host))

    async def close(self) -> None:
        await asyncio.gather(*map(self._remove, list(self.servers.values())))

    def _add(self, server: Server) -> None:
        self.servers[server.name] = server
        for secret in secrets_of(server.definition, self._host.variables()):
            self._runtime.secrets.add(secret)
        if not server.definition.disabled:
            server.on_change = self._register
            promise = Promise(server.prepare, load_for_search=server.prepare_for_search)
            self._registry.promised[f"{server.prefix}*"] = promise

    async def _remove(self, server: Server) -> None:
        del self.servers[server.name]
        self._registry.promised.pop(f"{server.prefix}*", None)
        self._unregister(server)
        if discovering := self._discovering.pop(server, None):
            discovering.cancel()
        await server.close()

    def _register(self, server: Server) -> None:
        self._unregister(server)
        for tool in tools.tools_of(server, self._runtime.workspace):
            self._registry.by_name[tool.name] = tool

    def _unregister(self, server: Server) -> None:
        for name in [name for name in self._registry.by_name if name.startswith(server.prefix)]:
            del self._registry.by_name[name]

    def _enabled(self) -> list[Server]:
        return [server for server in self.servers.values() if not server.definition.disabled]

    def _discover_after(self, _reply: Reply) -> None:
        """A run with no person may end at any moment, so it starts only what the model asks for."""
        if self._runtime.lean:
            return  # a small model has no gateway
        has_person = self._runtime.approvals.can_ask(QuestionRequest)
        usable = self._registry.usable_promises()
        for server in self.servers.values():
            if f"{server.prefix}*" in usable and server not in self._discovering:
                finding = server.discover() if has_person else server.recall()
                self._discovering[server] = asyncio.create_task(finding)

    async def _follow_move(self) -> None:
        """A program would go on working in the folder that the session has left."""
        programs = [each for each in self._enabled() if transport_of(each.definition) == "stdio"]
        await asyncio.gather(*(server.stop() for server in programs))

    async def _add_instructions(self, call: Invocation, result: ToolResult) -> ToolResult:
        """A server's instructions come with the first of its tools to be described or called."""
        is_described = call.tool.name == "Gateway" and "\nArguments: " in result.text
        shown = f"\n{result.text}" if is_described else f"\n{call.tool.name}"
        for server in self.servers.values():
            text = server.listing.instructions.strip() if server.listing else ""
            if text and server not in self._instructed and f"\n{server.prefix}" in shown:
                self._instructed.add(server)
                note = f"[The server {server.name} says of its tools:]\n{text[:_MAX_INSTRUCTIONS]}"
                result = msgspec.structs.replace(result, text=f"{result.text}\n{note}")
        return result

    async def _prompts(self) -> list[SlashCommand]:
        servers = self._enabled()
        await asyncio.gather(*(server.recall() for server in servers))
        return [command for server in servers for command in prompts.commands_of(server)]

    async def _await_prompt(self, name: str) -> None:
        for server in self._enabled():
            if name.startswith((f"{server.label.lower()}:", server.prefix.lower())):
                await server.connect()
