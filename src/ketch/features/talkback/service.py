"""Take another program's calls along a session's tool path, as that session's own."""

import asyncio
from contextlib import AsyncExitStack
from contextvars import ContextVar
from typing import Any

import msgspec

from ketch.engine import arguments
from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import Before
from ketch.engine.tools import Invocation, Tool, ToolResult
from ketch.errors import KetchError, ToolError
from ketch.features.talkback.catalog import AGENT, ALIASES, MERGE, Alias
from ketch.features.talkback.handoff import Handoff
from ketch.features.talkback.wire import Call, Offer, Reply, Reporter
from ketch.features.teams.books import addresses
from ketch.features.teams.feature import Teams
from ketch.text import did_you_mean, one_line, well_formed

# Clients cut a long description short.
_PROFILES_CHARACTERS = 1500
_handoff: ContextVar[Handoff | None] = ContextVar("handoff", default=None)


class Service:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.teams: Teams = runtime.services[Teams]
        self._merging = asyncio.Lock()
        runtime.tools.add_before(Before.EXPAND, self._note_call)

    async def offers(self) -> list[Offer]:
        offers = []
        for name, alias in self._aliases().items():
            spec = (await self._as_offered(name, alias)).spec()
            more = await self._profiles() if name == "handoff" else ""
            offers.append(Offer(name, spec.description + more, spec.schema, alias.read_only))
        return offers

    async def call(self, call: Call, report: Reporter) -> Reply:
        try:
            result = await self._run(call, report)
            if self.teams.opened is not None:  # as before a model's next request
                await self.teams.opened.release_tasks(only_owned=True)
        except KetchError as error:
            return Reply(self._runtime.secrets.redact(well_formed(str(error))), is_error=True)
        return Reply(result.text, result.is_error)

    async def _run(self, call: Call, report: Reporter) -> ToolResult:
        alias = self._find(call.name)
        given = await self._translated(call, alias)
        async with AsyncExitStack() as held:
            if alias.tool == MERGE:
                await held.enter_async_context(self._merging)
            elif call.name == "handoff":
                handoff = Handoff(await self.teams.crew(), report)
                _handoff.set(await held.enter_async_context(handoff))
            elif call.name == "stop_agent":  # or the name would be taken for a command's
                addresses.among(await (await self.teams.crew()).children(), given["task_id"])
            return await self._runtime.tools.run_aside(alias.tool, given)

    async def _note_call(self, call: Invocation) -> None:
        """A stage, as nothing else learns the call's id. Each call has a task of its own."""
        handoff = _handoff.get()
        if handoff is not None and call.tool.name == AGENT:
            handoff.call_id = handoff.call_id or call.id

    def _aliases(self) -> dict[str, Alias]:
        may_lead = self.teams.may_lead
        return {name: each for name, each in ALIASES.items() if may_lead or not each.is_for_leads}

    def _find(self, name: str) -> Alias:
        aliases = self._aliases()
        if name in aliases:
            return aliases[name]
        if name in ALIASES:
            raise ToolError(f"{name} is not for you, as agents nest only two deep.")
        hint = did_you_mean(name, aliases)
        raise ToolError(f"There is no tool {one_line(name, 60)}.{hint}")

    async def _translated(self, call: Call, alias: Alias) -> dict[str, Any]:
        if alias.translate is None:
            return call.arguments
        tool = await self._as_offered(call.name, alias)
        return alias.translate(arguments.validate(tool, call.arguments))

    async def _as_offered(self, name: str, alias: Alias) -> Tool[Any]:
        registry = self._runtime.tools.registry
        await registry.load(alias.tool)
        tool = registry.by_name[alias.tool]
        return msgspec.structs.replace(
            tool,
            name=name,
            description=alias.description or tool.description,
            parameters=alias.parameters or tool.parameters,
        )

    async def _profiles(self) -> str:
        assert self._runtime.seams.list_agents is not None
        names = ", ".join(each.name for each in await self._runtime.seams.list_agents())
        return f" agent_profile is one of: {one_line(well_formed(names), _PROFILES_CHARACTERS)}."
