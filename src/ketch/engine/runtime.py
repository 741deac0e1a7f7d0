"""What a feature gets: the session's parts, and the seams where it can plug in."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import msgspec

from ketch.config.layers import Configuration
from ketch.config.settings import HookEvent, McpServer, PermissionMode, Settings
from ketch.engine.approvals import Approvals, Responders
from ketch.engine.bus import EventBus
from ketch.engine.conversation import Conversation
from ketch.engine.entries import Entry, ModelReply, Note, State
from ketch.engine.events import MAIN_AGENT, ModeChanged, Notice
from ketch.engine.models import Models
from ketch.engine.profiles import Profile
from ketch.engine.secrets import Secrets
from ketch.engine.slash import SlashCommands
from ketch.engine.status import Status, total_cost
from ketch.engine.toolpath import ToolPath
from ketch.engine.tools import Confinement
from ketch.engine.turn import Spend, Turn
from ketch.engine.workers import WorkerSpec
from ketch.engine.workspace import Workspace
from ketch.errors import UsageError
from ketch.llm.endpoint import Endpoint
from ketch.llm.failures import ModelError
from ketch.llm.messages import Reply
from ketch.store.database import Database
from ketch.store.outputs import OutputStore
from ketch.text import well_formed

if TYPE_CHECKING:
    from ketch.engine.session import EngineSession

TextSource = Callable[[], Awaitable[str | None]]
WorkerOpener = Callable[[WorkerSpec, Responders], AbstractAsyncContextManager["EngineSession"]]


class Launch(msgspec.Struct, frozen=True):
    """What was asked of this run, beyond the settings."""

    context: str | None = None
    append_system_prompt: str | None = None
    json_schema: dict[str, Any] | None = None
    functions: list[Callable[..., Any]] = []
    # A command that must pass before a turn may end.
    until: str | None = None
    # It leads a team: from this template, or with "" one that it has yet to make.
    team: str | None = None
    # Somebody follows it between turns, so a turn need not wait for its agents.
    is_interactive: bool = False
    # Another agent has started it.
    worker: WorkerSpec | None = None
    # What runs the leading agent, whatever its file says: claude_code, codex, acp or ketch.
    provider: str | None = None


class Persona(msgspec.Struct, frozen=True):
    """The agent that leads the session. Without a name, it is ketch as it comes."""

    name: str = ""
    # Where its own skills, plugins and memory are, if it has a folder.
    folder: Path | None = None
    # It comes from the project's files, so that its plugins need trust.
    is_of_project: bool = False
    # Servers of its own, which the person has agreed to.
    mcp_servers: dict[str, McpServer] = {}
    # It works for another agent, and so has no memory but its own folder's.
    is_worker: bool = False
    # Another program runs its turns.
    program: Profile | None = None


class AgentProfile(msgspec.Struct, frozen=True):
    """What is needed to start an agent."""

    name: str
    description: str
    model: str | None
    may_write: bool
    prompt: str
    # The program that runs it, unless ketch does.
    provider: str | None = None


Category = Literal["debugging", "workflow", "convention", "workaround"]


class Lesson(msgspec.Struct, frozen=True):
    """What to do when a prompt or an error has certain words."""

    pattern: str
    response: str
    category: Category = "convention"


class Summary(msgspec.Struct, frozen=True):
    """Of the conversation, as a compaction begins and as it ends."""

    was_asked_for: bool
    focus: str
    # None until it is written.
    text: str | None = None


class Seams(msgspec.Struct):
    # Parts of the system prompt, asked for when a prefix is frozen.
    system_sections: list[TextSource] = []
    # Given each prompt and steer before it is stored. One refuses it by raising KetchError.
    prompt_guards: list[Callable[[str], Awaitable[None]]] = []
    # Given each prompt and steer that the guards have let through, before it is stored.
    prompt_watchers: list[Callable[[str], Awaitable[None]]] = []
    # Called once a turn's result is out. They may only start work, not wait for it.
    turn_closers: list[Callable[[], None]] = []
    # Given what a feature has learned, to keep for later sessions. Each gives back what was new.
    learners: list[Callable[[list[Lesson]], Awaitable[list[Lesson]]]] = []
    # Given lessons that the person has taken back.
    unlearners: list[Callable[[list[Lesson]], Awaitable[None]]] = []
    # Called before a turn's prompt is stored, so that what they tell the model precedes it.
    turn_openers: list[Callable[[], Awaitable[None]]] = []
    # Awaited before each request. One ends the turn by raising KetchError.
    request_checks: list[Callable[[], Awaitable[None]]] = []
    # Awaited before each call to a model, side work included. One refuses by raising KetchError.
    money_checks: list[Callable[[], Awaitable[None]]] = []
    # Told of each call's cost, just before it is stored.
    spend_watchers: list[Callable[[ModelReply], None]] = []
    # Given a request's last failure. True if it has switched to a model that is worth asking.
    fall_back: Callable[[ModelError], Awaitable[bool]] | None = None
    # Told of each reply to the conversation, before it is stored.
    reply_watchers: list[Callable[[Reply], None]] = []
    # Given a provider's complaint of overflow and the try's number. It raises when it gives up.
    make_room: Callable[[str, int], Awaitable[None]] | None = None
    summary_watchers: list[Callable[[Summary], Awaitable[None]]] = []
    # Told of a model before the session uses it. One refuses by raising KetchError.
    model_checks: list[Callable[[Endpoint], None]] = []
    status_sources: list[Callable[[Status], Awaitable[None]]] = []
    # Asked when the model has finished. Text sends it back to work.
    stop_checks: list[TextSource] = []
    # Awaited once `runtime.persona` has changed.
    persona_watchers: list[Callable[[], Awaitable[None]]] = []
    # Awaited once the workspace has moved to another root, as into a worktree.
    move_watchers: list[Callable[[], Awaitable[None]]] = []
    # Each is given a hook event, and the details of what has happened.
    announcers: list[Callable[[HookEvent, dict[str, str]], Awaitable[None]]] = []
    # The sandbox for a command that is no tool call, given the tree that it runs in and whether
    # a person has approved it.
    confine: Callable[[Path, bool], Awaitable[Confinement | None]] | None = None
    # Given an agent's name in any case. An unknown one raises UsageError, which lists the others.
    find_agent: Callable[[str], Awaitable[AgentProfile]] | None = None
    list_agents: Callable[[], Awaitable[list[AgentProfile]]] | None = None
    # What has been done to files since the entry at a position, as a diff.
    diff_since: Callable[[int], Awaitable[str]] | None = None
    # Opens a worker's session in this process.
    open_worker: WorkerOpener | None = None
    # Runs each turn, once it is open, in place of the loop.
    turn_runner: Callable[[], Awaitable[None]] | None = None
    # By provider: makes an endpoint ready before each request, as by starting its server.
    launchers: dict[str, Callable[[Endpoint], Awaitable[Endpoint]]] = {}


class Runtime(msgspec.Struct, kw_only=True):
    config: Configuration
    launch: Launch
    endpoint: Endpoint
    models: Models
    commands: SlashCommands
    workspace: Workspace
    database: Database
    outputs: OutputStore
    conversation: Conversation
    bus: EventBus
    approvals: Approvals
    tools: ToolPath
    secrets: Secrets
    mode: PermissionMode
    # The mode that plan mode returns to.
    mode_before_plan: PermissionMode = "default"
    # Unwound in reverse when the session closes, or when a later feature fails to start.
    cleanup: AsyncExitStack
    seams: Seams = msgspec.field(default_factory=Seams)
    # By type: a feature's own state, for its code that is not reached from its start().
    services: dict[type, Any] = {}
    persona: Persona = Persona()
    # It leads a team or is in one.
    is_of_team: bool = False
    # Starts a turn without a prompt, and says whether it could. The session sets it.
    wake: Callable[[], bool] = bool
    # Input that goes into the very next request.
    inbox: list[Entry] = []
    turn: Turn = msgspec.field(default_factory=Turn)
    spend: Spend = msgspec.field(default_factory=Spend)

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def lean(self) -> bool:
        return self.endpoint.info.lean

    async def describe(self, may_ask: bool = True) -> Endpoint:
        """The model in use, with its window and prices. A first request goes without them."""
        endpoint = self.endpoint
        described = await self.models.described(endpoint, may_ask)
        if self.endpoint is endpoint:
            self.endpoint = described
        return described

    async def status(self) -> Status:
        await self.describe(may_ask=False)
        status = Status(
            session_id=self.conversation.id,
            title=self.conversation.record.title,
            agent=self.persona.name or MAIN_AGENT,
            model=self.endpoint.name,
            mode=self.mode,
            cwd=well_formed(str(self.workspace.cwd)),
            cost_usd=total_cost(self.conversation.entries),
            context_tokens=self.conversation.view.tokens(),
            context_window=self.endpoint.info.window,
        )
        for source in self.seams.status_sources:
            await source(status)
        return status

    async def move_to(self, root: Path) -> None:
        """Into a worktree of the project, or back."""
        self.workspace.move_to(root)
        for watcher in self.seams.move_watchers:
            await watcher()

    async def announce(self, event: HookEvent, details: dict[str, str]) -> None:
        for announcer in self.seams.announcers:
            await announcer(event, details)

    def set_mode(self, mode: PermissionMode) -> None:
        if mode not in get_args(PermissionMode):
            raise UsageError(f"The mode must be one of {', '.join(get_args(PermissionMode))}.")
        if self.persona.program is not None:
            mode = self.persona.program.narrowed(mode)
        if mode == self.mode:
            return
        if mode == "plan" and self.mode != "deny":
            self.mode_before_plan = self.mode
        self.mode = mode
        self.bus.emit(ModeChanged(mode))

    def tell_model(self, text: str, topic: str = "") -> None:
        """With a topic it holds until the next note on that topic, and no summary replaces it."""
        self.inbox.append(Note(well_formed(text), topic))

    def remember_with_note(self, key: str, value: object) -> None:
        """Keep a value across a resume, in the same commit as what the model was just told."""
        self.inbox.append(State(key, msgspec.to_builtins(value)))

    def warn(self, text: str) -> None:
        self.bus.emit(Notice(well_formed(text), "warning"))
