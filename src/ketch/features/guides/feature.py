import asyncio
from functools import cached_property
from typing import TYPE_CHECKING

from ketch.config import guide_folders
from ketch.config.layers import Configuration
from ketch.config.project_parts import AGENT_FILE
from ketch.engine.conversation import Conversation
from ketch.engine.features import add_commands
from ketch.engine.registry import AGENT_LIMIT
from ketch.engine.runtime import AgentProfile, Launch, Runtime
from ketch.engine.slash import SlashCommand
from ketch.engine.toolpath import After
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult
from ketch.llm.endpoint import Endpoint

if TYPE_CHECKING:
    from ketch.features.guides.leading import Lead
    from ketch.features.guides.library import Library
    from ketch.features.guides.reading import Reader

LEAD_KEY = "guides.lead"


class SkillParameters(Parameters, frozen=True):
    name: str
    args: str = ""


async def start(runtime: Runtime) -> None:
    guides = Guides(runtime)
    prefix = runtime.conversation.prefix
    guides.declare_tool(is_listed=bool(prefix and any(t.name == "Skill" for t in prefix.tools)))
    runtime.seams.system_sections.append(guides.system_section)
    runtime.seams.system_sections.append(guides.own_agents_section)
    runtime.seams.find_agent = guides.find_agent
    runtime.seams.list_agents = guides.list_agents
    runtime.seams.turn_openers.append(guides.open_turn)
    runtime.tools.add_after(After.SENSORS, guides.after_call)
    runtime.commands.live_sources.append(guides.live_commands)
    add_commands(runtime, "ketch.features.guides.commands", guides)
    await guides.choose_lead()


async def program_endpoint(
    config: Configuration, conversation: Conversation, launch: Launch
) -> Endpoint | None:
    """Of the program that runs the leading agent, if one does. ketch then needs no model."""
    name, has_led = _named_lead(config, conversation), conversation.recall(LEAD_KEY, object)
    may_be_own = bool(name) and await asyncio.to_thread(_has_agent_files, config)
    if not (launch.provider or has_led or may_be_own):
        return None
    from ketch.features.guides import programs

    return await programs.endpoint(config, conversation, name, launch.provider)


def _named_lead(config: Configuration, conversation: Conversation) -> str | None:
    """A resumed session keeps its agent, unless this run names one."""
    is_chosen = config.is_named_now("agent") or conversation.prefix is None
    return config.settings.agent if is_chosen else None


class Guides:
    """Without an agent or a folder of skills, none of their code is loaded."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._library: Library | None = None
        self._lead: Lead | None = None

    @cached_property
    def _reader(self) -> "Reader":
        from ketch.features.guides.reading import Reader

        return Reader(self._runtime.config, self._runtime.workspace)

    @property
    def library(self) -> "Library":
        from ketch.features.guides.library import Library

        self._library = self._library or Library(self._runtime, self._reader)
        return self._library

    @property
    def lead(self) -> "Lead":
        from ketch.features.guides.leading import Lead

        self._lead = self._lead or Lead(self._runtime, self.library)
        return self._lead

    async def choose_lead(self) -> None:
        conversation = self._runtime.conversation
        name = _named_lead(self._runtime.config, conversation)
        if name or conversation.recall(LEAD_KEY, object):
            await self.lead.begin(name)

    def declare_tool(self, is_listed: bool) -> None:
        self._runtime.tools.registry.by_name["Skill"] = Tool(
            name="Skill",
            description="Load a skill's instructions, by name.",
            parameters=SkillParameters,
            run=self._load,
            access=lambda given: Access(f"{given.name} {given.args}".strip(), aliases=[given.name]),
            internal=True,
            listed=is_listed,
        )

    async def system_section(self) -> str | None:
        if not await self._is_in_use():
            return None
        section = await self.library.system_section()
        self.declare_tool(is_listed=bool(self.library.on_offer()))
        return section

    async def own_agents_section(self) -> str | None:
        runtime = self._runtime
        if runtime.lean or not self._may_delegate():
            return None
        if not await asyncio.to_thread(_has_agent_files, runtime.config):
            return None
        from ketch.features.guides import delegating

        return runtime.secrets.redact(await delegating.system_section(self._reader))

    async def find_agent(self, name: str) -> AgentProfile:
        from ketch.features.guides import delegating

        return await delegating.profile(self._reader, name)

    async def list_agents(self) -> list[AgentProfile]:
        from ketch.features.guides import delegating

        return await delegating.profiles(self._reader)

    async def open_turn(self) -> None:
        if self._lead is not None:
            await self._lead.record()
        if await self._is_in_use():
            await self.library.open_turn()

    async def after_call(self, call: Invocation, result: ToolResult) -> ToolResult:
        if call.may_change_files and self._library and self._library.has_loaded_some:
            await self._library.announce_changes()
        return result

    async def live_commands(self) -> list[SlashCommand]:
        from ketch.features.guides import commands  # which the fixed commands have loaded

        return await commands.of_files(self.library)

    async def _load(self, given: SkillParameters, _call: Invocation) -> ToolResult:
        return ToolResult(await self.library.load_for_model(given.name.strip(), given.args))

    def _may_delegate(self) -> bool:
        registry = self._runtime.tools.registry
        tool, limit = registry.by_name.get("Agent"), registry.limits.get(AGENT_LIMIT)
        return tool is not None and (limit is None or limit.may_use(tool.name, tool.internal))

    async def _is_in_use(self) -> bool:
        config = self._runtime.config
        look = guide_folders.of_kind
        return bool(
            self._library or await asyncio.to_thread(look, "skills", config.paths, config.bare)
        )


def _has_agent_files(config: Configuration) -> bool:
    """A folder alone is not enough, since it may hold only a built-in agent's memory."""
    folders = guide_folders.of_kind("agents", config.paths, config.bare)
    return any(any(guide_folders.markdown_files(each.path, AGENT_FILE)) for each in folders)
