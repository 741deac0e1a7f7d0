"""What the browser is shown of each session. All of a session's tabs share one view."""

import asyncio
import os
from weakref import WeakKeyDictionary

from ketch import events
from ketch.engine import replay
from ketch.frontends.server.hosting import Hosted, HostedSession
from ketch.frontends.server.hub import Hub
from ketch.frontends.web.transcript import Transcript
from ketch.store.ledger import Ledger

PAGE_MESSAGES = 30
_BATCH = 2000
_PASSING = (events.TextDelta, events.ThinkingDelta, events.ToolOutput)


class View:
    def __init__(self, page: replay.Page, cursor: int) -> None:
        self._updating = asyncio.Lock()
        self.status: events.Status | None = None
        self.progress: events.Progress | None = None
        # The latest call of each of its agents, by their sessions' ids.
        self.activity: dict[str, str] = {}
        self._begin(page, cursor)

    @property
    def position(self) -> str:
        """The id of an update, from which the next can be worked out."""
        return f"{self._epoch}.{self.cursor}"

    def version_at(self, position: str) -> int | None:
        """None if that page must be drawn afresh."""
        epoch, _, version = position.partition(".")
        is_known = epoch == self._epoch and version.isdecimal() and len(version) < 16
        return int(version) if is_known else None

    async def catch_up(self, session: HostedSession, ledger: Ledger) -> None:
        async with self._updating:
            bus, is_status_stale = session.runtime.bus, self.status is None
            if not bus.keeps_all_after(self.cursor):
                await self._begin_again(session, ledger)
            for _ in range(0, bus.last_seq - self.cursor, _BATCH):
                for event in bus.since(self.cursor, _BATCH):
                    is_status_stale |= self._take(event)
                    if isinstance(event, events.CommandFinished) and event.history_changed:
                        await self._begin_again(session, ledger)
                        self.transcript.take(event)
                        break
            if is_status_stale:
                self.status = await session.status()

    def _take(self, event: events.Event) -> bool:
        """Returns whether the status may have changed."""
        self.cursor = event.seq
        self.transcript.take(event)
        match event:
            case events.Progress():
                self.progress = event if event.done < event.total else None
            case events.Result() | events.CommandFinished():
                self.progress = None
            case events.AgentEvent(event=events.ToolStarted() as call):
                self.activity[event.session_id] = f"{call.tool} {call.summary}"
            case events.AgentEvent(event=events.Result()):
                self.activity.pop(event.session_id, None)
        return not isinstance(
            event.event if isinstance(event, events.AgentEvent) else event, _PASSING
        )

    def _begin(self, page: replay.Page, cursor: int) -> None:
        self._epoch, self.cursor = os.urandom(6).hex(), cursor
        self.transcript = Transcript(page.events)
        # How many stored entries come before its first item.
        self.start = page.start

    async def _begin_again(self, session: HostedSession, ledger: Ledger) -> None:
        runtime, cursor = session.runtime, session.runtime.bus.last_seq
        count = len(runtime.conversation.entries)
        streamed = "".join(runtime.turn.streaming) if session.is_busy else ""
        self._begin(await replay.stored_page(ledger, session.id, PAGE_MESSAGES, count), cursor)
        self.transcript.take(events.TextDelta(streamed, seq=cursor))
        self.status = await session.status()


class Views:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._of_open: WeakKeyDictionary[HostedSession, View] = WeakKeyDictionary()

    async def current(self, hosted: Hosted) -> View:
        """Of a session that is not open, it is what the ledger has, and is quick to make."""
        ledger = self._hub.ledger
        if not hosted.is_open:
            return View(await replay.stored_page(ledger, hosted.id, PAGE_MESSAGES), 0)
        session, cursor = hosted.session, hosted.opened_after
        if session not in self._of_open:
            count = hosted.entries_at_opening
            page = await replay.stored_page(ledger, hosted.id, PAGE_MESSAGES, count)
            self._of_open.setdefault(session, View(page, cursor))
        view = self._of_open[session]
        # A tab that leaves must not leave it half done for the others.
        await asyncio.shield(view.catch_up(session, ledger))
        return view
