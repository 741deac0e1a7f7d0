"""Follow the agent that a handoff waits for, and leave nothing of it behind."""

import asyncio
from typing import Self

from ketch.engine import events
from ketch.features.talkback.wire import Reporter
from ketch.features.teams.books import endings
from ketch.features.teams.books.books import Books
from ketch.features.teams.crew import Crew
from ketch.text import one_line


class Handoff:
    def __init__(self, crew: Crew, report: Reporter) -> None:
        self._crew = crew
        self._report = report
        self.call_id = ""

    async def __aenter__(self) -> Self:
        self._following = asyncio.create_task(self._follow(self._crew.runtime.bus.last_seq))
        return self

    async def __aexit__(self, *_exception: object) -> None:
        self._following.cancel()
        if self.call_id:
            await self._crew.desk.change(self._settle)

    def _settle(self, books: Books) -> None:
        for agent in books.children(self._crew.id):
            if agent.call_id == self.call_id:  # the call was cancelled as it started the agent
                endings.shut_down(books, agent)
        # The result is in no conversation, so its letter would count as news.
        books.mail.mark_answered(self._crew.id, self.call_id)

    async def _follow(self, after: int) -> None:
        runtime = self._crew.runtime
        is_awaited: dict[str, bool] = {}
        async for event in runtime.bus.follow(after):
            if not isinstance(event, events.AgentEvent) or not (text := _described(event.event)):
                continue
            if event.session_id not in is_awaited:
                is_awaited[event.session_id] = await self._awaits(event.session_id)
            if is_awaited[event.session_id]:
                self._report(one_line(runtime.secrets.redact(f"{event.agent}: {text}"), 200))

    async def _awaits(self, session_id: str) -> bool:
        agent = await self._crew.desk.read(lambda books: books.agents.get(session_id))
        return bool(agent and self.call_id and agent.call_id == self.call_id)


def _described(event: events.Event) -> str:
    match event:
        case events.TurnStarted():
            return "started"
        case events.ToolStarted():
            return f"{event.tool} {event.summary}"
        case events.Retrying():
            return f"trying again: {event.reason}"
    return ""
