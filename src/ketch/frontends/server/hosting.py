"""One session as a server holds it. It runs whether or not anyone listens."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

import msgspec
from starlette.exceptions import HTTPException

from ketch import events
from ketch.api import Session, with_provider
from ketch.engine.bus import EventBus
from ketch.engine.events import MAIN_AGENT
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError
from ketch.store.ledger import Ledger, new_id

log = logging.getLogger(__name__)
STOPPING = "The server is stopping."
_IDS_PER_SECOND = 100_000


class HostedSession(Session):
    """It uses the server's ledger, and a bus that outlasts it."""

    def __init__(
        self, ledger: Ledger, bus: EventBus, provider: str | None = None, **options: Any
    ) -> None:
        super().__init__(interactive=True, **options)
        with_provider(self, provider)
        self._options = msgspec.structs.replace(self._options, ledger=ledger, bus=bus)

    @property
    def runtime(self) -> Runtime:
        return self._engine.runtime

    @property
    def is_busy(self) -> bool:
        return self._engine.is_busy

    @property
    def has_pane(self) -> bool:
        """A person may be at work in it, of which no event tells."""
        program = self.runtime.persona.program
        return program is not None and program.transport == "tmux"

    def choices_to_keep(self, agent: str) -> dict[str, Any]:
        """Arguments for opening it again. The ledger has a model or an agent only after a turn."""
        prefix = self.runtime.conversation.prefix
        return {
            "permission_mode": self.mode,
            "model": None if prefix and prefix.model == self.model else self.model,
            "agent": None if prefix or agent == MAIN_AGENT else agent,
        }


class Hosted:
    """Its events keep their ids, and can be replayed, while its session is closed and opened."""

    def __init__(self, ledger: Ledger, options: dict[str, Any], on_change: Callable[[], None]):
        self._ledger = ledger
        self._options = options
        self._on_change = on_change
        self._owner: asyncio.Task[None] | None = None
        self._session: HostedSession | None = None
        self._switching = asyncio.Lock()
        self._leaving = asyncio.Event()
        self._users = 0
        # The status and the reason, once it may never be opened again.
        self._refusal: tuple[int, str] | None = None
        self.one_message = asyncio.Lock()
        self.id: str = options.get("resume") or ""
        # Above every id that an earlier server gave it, so that none is taken for a new one.
        self.bus = EventBus(int(time.time() * _IDS_PER_SECOND) if self.id else 0)
        # The last event, and how many entries there were, when its session was opened.
        self.opened_after = self.entries_at_opening = 0
        self.request: events.Request | None = None
        # Of the latest turn that had ended by that event.
        self._result: events.Result | None = None
        self._tracked_until = self.bus.last_seq
        self.used_at = time.monotonic()

    @property
    def is_open(self) -> bool:
        return self._session is not None

    @property
    def session(self) -> HostedSession:
        if self._session is None:
            raise KetchError("The session has been closed.")
        return self._session

    @property
    def is_busy(self) -> bool:
        """With a turn, or with a command such as `!make` or /compact."""
        session = self._session
        return session is not None and (session.is_busy or session.runtime.commands.holds_session)

    @property
    def result(self) -> events.Result | None:
        """Of the latest turn, from the very moment that it is no longer busy."""
        untracked = self.bus.since(self._tracked_until, self.bus.last_seq - self._tracked_until)
        results = (each for each in reversed(untracked) if isinstance(each, events.Result))
        return next(results, self._result)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """It is not closed for being idle meanwhile."""
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            self.used_at = time.monotonic()

    async def open(self) -> None:
        self.used_at = time.monotonic()
        # A tab may leave at any moment, and the next must not find it half open.
        await asyncio.shield(self._open())

    async def close_if_idle(self, seconds: float) -> None:
        """So that a terminal can have it."""
        await asyncio.shield(self._close_if_idle(seconds))

    async def close(self) -> None:
        """End its turn, its agents and its programs. The next request opens it again."""
        async with self._switching:
            if self._session is not None:
                await self._close_for_now(self._session, await self._session.status())

    async def delete(self, remove: Callable[[], Awaitable[None]]) -> None:
        """No tab can open it between the closing and the removal."""
        async with self._switching:
            await self._close()
            await remove()
            self._end(404, "The session has been deleted.")

    async def stop(self) -> None:
        async with self._switching:
            await self._close()
            self._end(503, STOPPING)

    def is_unused_for(self, seconds: float) -> bool:
        is_active = self._users or self.is_busy or self.request is not None
        return not is_active and time.monotonic() - self.used_at >= seconds

    def answer(self, answer: events.Answer) -> bool:
        """False if no such request waits."""
        if self.request is None or self.request.request_id != answer.request_id:
            return False
        self.request = None
        self.session.send(answer)
        return True

    async def command(self, line: str) -> events.CommandFinished:
        request, after = events.RunCommand(line, new_id()), self.bus.last_seq
        with self.in_use():
            self.session.send(request)
            async with aclosing(self.bus.follow(after)) as following:
                async for event in following:
                    match event:
                        case events.CommandFinished(command_id=request.command_id):
                            return event
        raise KetchError("The session has been closed.")

    async def _open(self) -> None:
        async with self._switching:
            if self._refusal is not None:
                raise HTTPException(*self._refusal)
            if self._session is None:
                opened: asyncio.Future[None] = asyncio.Future()
                self._leaving.clear()
                self._owner = asyncio.create_task(self._own(opened))
                await opened

    async def _close_if_idle(self, seconds: float) -> None:
        async with self._switching:
            if self._session is None or self._session.has_pane or not self.is_unused_for(seconds):
                return
            status = await self._session.status()
            has_work = status.running_jobs or any(a.status == "working" for a in status.agents)
            if not has_work and self.is_unused_for(seconds):
                await self._close_for_now(self._session, status)

    async def _close_for_now(self, session: HostedSession, status: events.Status) -> None:
        self._options = self._options | session.choices_to_keep(status.agent)
        await self._close()

    def _end(self, status: int, reason: str) -> None:
        self._refusal = (status, reason)
        self.bus.close()

    async def _close(self) -> None:
        self._session = self.request = None
        self._leaving.set()
        if self._owner is not None:
            await asyncio.shield(self._owner)

    async def _own(self, opened: "asyncio.Future[None]") -> None:
        """One task enters and leaves the session, whichever requests come and go."""
        self.opened_after = self.bus.last_seq
        tracking = asyncio.create_task(self._track(self.opened_after))
        try:
            async with HostedSession(self._ledger, self.bus, **self._options) as session:
                self._session, self.id = session, session.id
                self._options = self._options | {"resume": session.id}
                self.entries_at_opening = len(session.runtime.conversation.entries)
                opened.set_result(None)
                await self._leaving.wait()
            self._on_change()
        except Exception as error:
            if opened.done():
                log.exception("A session did not close cleanly")
            else:
                opened.set_exception(error)
        finally:
            tracking.cancel()
            self._session = self.request = None

    async def _track(self, after: int) -> None:
        async for event in self.bus.follow(after):
            self.used_at, self._tracked_until = time.monotonic(), event.seq
            if isinstance(event, events.Request):
                self.request = event
            elif isinstance(event, events.RequestAnswered):
                self.request = None
            elif isinstance(event, events.Result):
                self._result = event
            elif not isinstance(event, events.TurnStarted | events.CommandFinished):
                continue
            self._on_change()
