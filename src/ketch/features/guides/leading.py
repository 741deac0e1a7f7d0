"""Make an agent the session's lead."""

import asyncio

import msgspec

from ketch.config.settings import READING_MODES, PermissionMode
from ketch.engine import calling
from ketch.engine.events import MAIN_AGENT
from ketch.engine.registry import AGENT_LIMIT
from ketch.engine.runtime import Persona, Runtime
from ketch.errors import KetchError, UsageError
from ketch.features.guides import agents
from ketch.features.guides.agents import Agent
from ketch.features.guides.feature import LEAD_KEY
from ketch.features.guides.library import Library
from ketch.features.guides.reading import Found
from ketch.llm.endpoint import Endpoint


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    agent: str
    # The model that the agent brought, and the one that was in use before.
    models: tuple[str, str] | None = None
    # The one that it was launched with, whatever its file says.
    provider: str | None = None

    def override(self, agent: str, chosen: str | None) -> dict[str, str]:
        """For `agents.find`. A resumed agent keeps its provider, unless one is chosen now."""
        provider = chosen or (self.provider if agent.lower() == self.agent.lower() else None)
        return {agent.lower(): provider} if provider else {}


class Lead:
    def __init__(self, runtime: Runtime, library: Library) -> None:
        self._runtime = runtime
        self._library = library
        # What the agent changed, and what that was before, to be put back when it leaves.
        self._modes: tuple[PermissionMode, PermissionMode] | None = None
        self._models: tuple[str, Endpoint] | None = None
        self._overrides: dict[str, str] = {}

    async def agents(self) -> Found[Agent]:
        found = await asyncio.to_thread(agents.find, self._library.reader, self._overrides)
        self._library.report(found)
        return found

    async def begin(self, name: str | None) -> None:
        """Without a name, with the agent that the session had."""
        runtime, prefix = self._runtime, self._runtime.conversation.prefix
        earlier = runtime.conversation.recall(LEAD_KEY, Record) or Record(MAIN_AGENT)
        self._overrides = earlier.override(name or earlier.agent, runtime.launch.provider)
        found = await asyncio.to_thread(agents.find, self._library.reader, self._overrides)
        try:
            agent = self._named(found, name or earlier.agent)
        except UsageError as error:
            advice = "" if name else " This session had it; go on with another --agent, or main."
            raise UsageError(f"{error}{advice}") from error
        self._library.report(found)
        is_named = runtime.config.is_named_now("model")
        has_led = bool(prefix and agent and prefix.agent == agent.name)
        brought = None if is_named else await self._brought(earlier)
        if not has_led:
            self._models = brought
        await self._take(agent, keeps_model=has_led or is_named)
        if has_led:
            self._models = brought

    async def _brought(self, earlier: Record) -> tuple[str, Endpoint] | None:
        runtime = self._runtime
        if earlier.models is None or earlier.models[0] != runtime.endpoint.name:
            return None
        try:
            return earlier.models[0], await runtime.models.resolve(earlier.models[1])
        except KetchError as error:
            runtime.warn(f"The earlier model {earlier.models[1]} is out of reach. {error}")
            return None

    async def switch(self, name: str) -> None:
        agent = self._named(await self.agents(), name)
        if program := self._runtime.persona.program or (agent and agent.persona.program):
            raise UsageError(
                f"{program.provider} runs the agent {program.name}, so a session cannot change "
                f"to or from it. Start another: ketch --agent {name}"
            )
        await self._take(agent, keeps_model=False)
        if self._runtime.conversation.entries:  # an empty session is not stored
            await self.record()
        for watcher in self._runtime.seams.persona_watchers:
            await watcher()

    async def record(self) -> None:
        runtime, conversation = self._runtime, self._runtime.conversation
        models = (self._models[0], self._models[1].name) if self._models else None
        earlier = conversation.recall(LEAD_KEY, Record) or Record(MAIN_AGENT)
        # Until the next request, a resumed session still has the model of an agent that has left.
        if (
            earlier.models
            and conversation.prefix
            and conversation.prefix.model == earlier.models[0]
        ):
            models = models or earlier.models
        name = runtime.persona.name or MAIN_AGENT
        record = Record(name, models, self._overrides.get(name.lower()))
        if record != earlier and conversation.entries:
            await conversation.remember(LEAD_KEY, record)
        elif record != earlier:
            runtime.remember_with_note(LEAD_KEY, record)

    def _named(self, found: Found[Agent], name: str) -> Agent | None:
        is_plain = name.lower() == MAIN_AGENT and MAIN_AGENT not in found.usable
        return None if is_plain else agents.named(found, name)

    async def _take(self, agent: Agent | None, keeps_model: bool) -> None:
        runtime = self._runtime
        self._put_back()
        persona = agent.persona if agent else Persona()
        is_worker = runtime.launch.worker is not None
        runtime.persona = msgspec.structs.replace(persona, is_worker=is_worker)
        self._library.agent = agent
        if agent is None:
            runtime.tools.registry.limits.pop(AGENT_LIMIT, None)
            return
        runtime.tools.registry.limits[AGENT_LIMIT] = agent.limit
        if persona.program is not None:
            runtime.set_mode(runtime.mode)  # which its profile narrows
        elif agent.mode is not None and self._may_set(agent.mode):
            self._modes = (agent.mode, runtime.mode)
            runtime.set_mode(agent.mode)
        if agent.model is not None and not keeps_model:
            await self._use_model(agent.name, agent.model)

    def _may_set(self, mode: PermissionMode) -> bool:
        """A mode that the person chose gives way only to one that stops all changes."""
        runtime = self._runtime
        if mode in READING_MODES:
            return runtime.mode != "deny"
        if runtime.launch.worker is not None:
            return False  # it may not exceed the rights of the agent that started it
        is_chosen = runtime.config.is_named_now("permissionMode")
        return runtime.mode == "default" and not is_chosen

    async def _use_model(self, agent: str, name: str) -> None:
        runtime = self._runtime
        before = runtime.endpoint
        try:
            endpoint = await runtime.models.resolve(name, before)
            calling.switch_model(runtime, msgspec.structs.replace(endpoint, wish=before.wish))
        except KetchError as error:
            runtime.warn(f"The agent {agent} stays on {before.name}, not {name}. {error}")
        else:
            self._models = (endpoint.name, before)

    def _put_back(self) -> None:
        """Unless the person has changed it since."""
        runtime = self._runtime
        if self._modes and runtime.mode == self._modes[0]:
            runtime.set_mode(self._modes[1])
        if self._models and runtime.endpoint.name == self._models[0]:
            calling.switch_model(runtime, self._models[1])
        self._modes = self._models = None
