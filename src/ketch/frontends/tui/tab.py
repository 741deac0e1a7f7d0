"""One session as the UI holds it. It follows its events whether or not it is on screen."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from ketch import events
from ketch.api import Session
from ketch.config.settings import PermissionMode
from ketch.engine.events import MAIN_AGENT
from ketch.errors import UsageError
from ketch.frontends.tui.launch import Opened
from ketch.frontends.tui.prompt.draft import Draft, Message
from ketch.frontends.tui.reader import Reader
from ketch.frontends.tui.team.roster import Roster
from ketch.frontends.tui.timeline import Timeline
from ketch.store.ledger import new_id

_CHANGES_STATUS = (
    events.TurnStarted,
    events.ReplyFinished,
    events.ToolFinished,
    events.Result,
    events.ModeChanged,
    events.ModelChanged,
    events.CommandFinished,
    events.TeamChanged,
)
# A team changes its status all the time. Reading it should take this share of the time.
_STATUS_SHARE = 0.1
_STATUS_PAUSE_SECONDS = (0.15, 1.0)
Listener = Callable[["Tab", events.Event | None], None]
Guard = Callable[[], AbstractContextManager[None]]


class Tab:
    def __init__(self, listener: Listener, guarded: Guard = nullcontext) -> None:
        self._listener = listener
        self._guarded = guarded
        self._opened: Opened | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._commands: dict[str, asyncio.Future[events.CommandFinished]] = {}
        self._status_is_stale = asyncio.Event()
        self._loading_status = asyncio.Lock()
        self.roster = Roster()
        self.timeline = Timeline(self.roster.colours)
        self.reader = Reader(self.timeline.items)
        self.draft = Draft()
        self.status: events.Status | None = None
        self.request: events.Request | None = None
        self.progress: events.Progress | None = None
        self.turn_began: float | None = None
        # Steers that the model has not had yet, and each as it was sent, to put one back as typed.
        self.queued: list[str] = []
        self.sent: dict[str, Message] = {}
        # Keeps messages in order while their attachments are read.
        self.sending = asyncio.Lock()
        self.has_news = False
        self.first_mode: PermissionMode = "default"

    @property
    def session(self) -> Session:
        if self._opened is None:
            raise UsageError("No model is set up yet. Use /connect.")
        return self._opened.session

    @property
    def id(self) -> str | None:
        return self._opened.session.id if self._opened else None

    @property
    def is_working(self) -> bool:
        return self.turn_began is not None or bool(self._commands)

    @property
    def has_agents_at_work(self) -> bool:
        is_asked = self.request is not None and self.asker_of(self.request) is not None
        return self.roster.working > 0 or is_asked

    @property
    def is_busy(self) -> bool:
        """Unlike `is_working`, also with what a cancel would not stop."""
        return self.is_working or self.has_agents_at_work

    @property
    def title(self) -> str:
        return (self.status.title if self.status else "") or "new session"

    def asker_of(self, request: events.Request) -> str | None:
        """None for the session's own."""
        return None if request.agent == MAIN_AGENT else self.roster.name_of(request.agent)

    def attach(self, opened: Opened) -> None:
        self._opened, self.first_mode = opened, opened.session.mode
        for event in opened.history:
            self.timeline.take(event)
        opened.history.clear()
        self._status_is_stale.set()
        self._tasks = [asyncio.create_task(work) for work in (self._follow(), self._keep_status())]

    async def close(self) -> None:
        opened, self._opened = self._opened, None
        for task in self._tasks:
            task.cancel()
        for waiting in self._commands.values():
            waiting.cancel()
        self.status = self.request = self.turn_began = None
        if opened is not None:
            await opened.closer.aclose()

    async def command(self, line: str) -> events.CommandFinished:
        request = events.RunCommand(line, new_id())
        self.session.send(request)
        finished = self._commands[request.command_id] = asyncio.Future()
        try:
            return await finished
        finally:
            del self._commands[request.command_id]

    def redraw_history(self) -> None:
        self.timeline = Timeline(self.roster.colours)
        self.reader = Reader(self.timeline.items)
        for event in self.session.history():
            self.timeline.take(event)

    def refresh_status(self) -> None:
        self._status_is_stale.set()

    async def load_status(self) -> None:
        async with self._loading_status:  # or an older one could come last
            self.status = await self.session.status()
            self.roster.update(self.status.agents, self.status.tasks)
        self._listener(self, None)

    async def _follow(self) -> None:
        async for event in self.session.events():
            with self._guarded():  # or one bad event would hide all the later ones
                self.timeline.take(event)
            self._track(event)
            if _changes_status(event):
                self._status_is_stale.set()
            self._listener(self, event)

    async def _keep_status(self) -> None:
        while await self._status_is_stale.wait():
            self._status_is_stale.clear()
            began = time.monotonic()
            with self._guarded():
                await self.load_status()
            if not self.roster.is_empty:
                await asyncio.sleep(_pause_after(time.monotonic() - began))

    def _track(self, event: events.Event) -> None:
        match event:
            case events.TurnStarted():
                self.turn_began = time.monotonic()
                self.sent.pop(event.prompt, None)
            case events.Result():
                self.turn_began = self.progress = None
            case events.Progress():
                self.progress = event if event.done < event.total else None
            case events.ApprovalRequest() | events.PlanRequest() | events.QuestionRequest():
                self.request = event
            case events.RequestAnswered():
                self.request = None
            case events.ModeChanged() if self.status is not None:
                self.status.mode = event.mode
            case events.AgentEvent():
                self.roster.take(event)
            case events.SteerChanged():
                self._track_steer(event)
            case events.CommandFinished():
                self._end_command(event)

    def _end_command(self, event: events.CommandFinished) -> None:
        if self.turn_began is None:
            self.progress = None
        if event.command_id in self._commands:
            self._commands[event.command_id].set_result(event)

    def _track_steer(self, event: events.SteerChanged) -> None:
        if event.state == "queued":
            self.queued.append(event.text)
        elif event.text in self.queued:
            self.queued.remove(event.text)
        if event.state == "withdrawn":
            message = self.sent.get(event.text)
            self.put_back(message.typed if message else event.text)
        if event.text not in self.queued:
            self.sent.pop(event.text, None)

    def put_back(self, text: str) -> None:
        """Into the prompt, before whatever has been typed since."""
        self.draft.set("\n".join(part for part in (text, self.draft.text) if part))


def _changes_status(event: events.Event) -> bool:
    if isinstance(event, events.AgentEvent):
        return isinstance(event.event, events.ReplyFinished)  # for its cost
    return isinstance(event, _CHANGES_STATUS)


def _pause_after(seconds: float) -> float:
    least, most = _STATUS_PAUSE_SECONDS
    return max(least, min(seconds / _STATUS_SHARE, most))
