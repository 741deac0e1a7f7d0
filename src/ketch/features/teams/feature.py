import asyncio
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from ketch.engine.entries import State
from ketch.engine.features import add_commands, promise_tools
from ketch.engine.runtime import Runtime
from ketch.engine.schemas import UNADVERTISED
from ketch.engine.toolpath import Before
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult, prose
from ketch.text import one_line

if TYPE_CHECKING:
    from ketch.features.teams.crew import Crew

MAX_DEPTH = 2
REPORT_CAP_BYTES = 50_000
USED_KEY = "teams.used"
_PACKAGE = "ketch.features.teams"
_FOR_ALL = {"TaskCreate": "to-do list", "TaskList": "", "TaskGet": "", "TaskUpdate": ""}
_FOR_ALL |= {"SendMessage": ""}
FOR_LEADS = (
    *("TeamCreate", "InstantiateTeam", "SpawnTeammate"),
    *("MergeWork", "TeamDelete", "SaveTeamTemplate"),
)


class SpawnParameters(Parameters, frozen=True, kw_only=True):
    prompt: Annotated[str, Meta(max_length=1_000_000)] = ""
    subagent_type: str = ""
    description: str = ""
    model: str = ""
    isolation: Literal["worktree"] | None = None
    mode: Literal["plan"] | None = None
    task_ids: tuple[str | int, ...] = ()
    name: str = ""
    team_name: str = ""
    run_in_background: Annotated[bool, UNADVERTISED] = False


class AgentParameters(SpawnParameters, frozen=True, kw_only=True):
    prompt: Annotated[str, Meta(min_length=1, max_length=1_000_000)]
    run_in_background: bool = False


async def start(runtime: Runtime) -> None:
    teams = runtime.services[Teams] = Teams(runtime)
    worker, conversation = runtime.launch.worker, runtime.conversation
    add_commands(runtime, f"{_PACKAGE}.commands", teams)
    runtime.seams.system_sections.append(teams.briefing)
    teams.declare_tools()
    # Rewound entries count too, as no undo takes back an agent.
    if worker or any(isinstance(e, State) and e.key == USED_KEY for e in conversation.entries):
        await teams.crew()
    was_of_team = conversation.prefix is not None and conversation.prefix.is_of_team
    if was_of_team or runtime.launch.team is not None or (worker and worker.team):
        await teams.list_tools()
    if runtime.launch.team:
        from ketch.features.teams import spawning

        await spawning.plan_team(teams, runtime.launch.team)


class Teams:
    """Until an agent is started or a task is made, no more of the feature is loaded."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.opened: Crew | None = None
        self._opening = asyncio.Lock()
        worker = runtime.launch.worker
        self.may_lead = (worker.depth if worker else 0) < MAX_DEPTH
        runtime.cleanup.push_async_callback(self._close)

    async def crew(self) -> "Crew":
        async with self._opening:
            if self.opened is None:
                module = await asyncio.to_thread(import_module, f"{_PACKAGE}.crew")
                self.opened = await module.Crew.open(self.runtime)
        assert self.opened is not None
        return self.opened

    def declare_tools(self) -> None:
        hints = _FOR_ALL | dict.fromkeys(FOR_LEADS if self.may_lead else (), "")
        promise_tools(self.runtime, f"{_PACKAGE}.tools.catalog", hints, self)
        if not self.may_lead:
            return
        agent = Tool(
            name="Agent",
            description=prose(__file__, "agent.md"),
            parameters=AgentParameters,
            run=self._start_agent,
            access=access_of_spawn,
            read_only=True,
            delegates=True,
            listed=True,
            cap_bytes=REPORT_CAP_BYTES,
        )
        self.runtime.tools.registry.add(agent)
        self.runtime.tools.add_before(Before.EXPAND, self._take_job_calls)

    async def list_tools(self) -> None:
        """From the next request on, which starts a new prefix."""
        from msgspec.structs import replace

        runtime, registry = self.runtime, self.runtime.tools.registry
        await registry.load("TaskCreate")
        for name in [*_FOR_ALL, *(() if runtime.launch.worker else FOR_LEADS)]:
            tool = registry.by_name[name]
            registry.by_name[name] = replace(tool, listed=True, lean_description=tool.description)
            registry.promised.pop(name, None)
        runtime.is_of_team = True

    async def briefing(self) -> str | None:
        worker = self.runtime.launch.worker
        if worker is not None and worker.purpose:
            return prose(__file__, "briefings/step.md")
        if worker is not None:
            return prose(__file__, f"briefings/{'member' if worker.team else 'subagent'}.md")
        return prose(__file__, "briefings/lead.md") if self.runtime.is_of_team else None

    async def _start_agent(self, given: AgentParameters, call: Invocation) -> ToolResult:
        module = await asyncio.to_thread(import_module, f"{_PACKAGE}.tools.agents")
        result: ToolResult = await module.start_agent(self, given, call)
        return result

    async def _take_job_calls(self, call: Invocation) -> None:
        if self.opened is not None:
            from ketch.features.teams.tools.agents import take_job_calls

            await take_job_calls(self.opened, call)

    async def _close(self) -> None:
        if self.opened is not None:
            await self.opened.close()


def is_stand_in(runtime: Runtime) -> bool:
    """It keeps a teammate's mail, tasks and worktree here, and a fleet's worker runs its turns."""
    worker = runtime.launch.worker
    return bool(worker and worker.team) and runtime.settings.teammate_mode == "fleet"


def access_of_spawn(given: SpawnParameters) -> Access:
    """A rule such as Agent(explore) names the type."""
    what = one_line(given.description or given.prompt, 80)
    who = given.name or given.subagent_type
    kind = given.subagent_type.lower() or "general-purpose"
    return Access(f"{who}: {what}".strip(": "), aliases=[kind])
