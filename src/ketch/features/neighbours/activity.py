"""What a session is doing. Its events are read only when somebody asks."""

from ketch.engine import events
from ketch.engine.bus import KEPT_EVENTS
from ketch.engine.runtime import Runtime
from ketch.features.neighbours.wire import State
from ketch.features.teams.feature import Teams


class Activity:
    def __init__(self, runtime: Runtime, after: int) -> None:
        self._runtime = runtime
        self._seen = after
        self._turn: State = "idle"
        self._request: State | None = None

    async def state(self) -> State:
        has_agents_at_work = await self._has_agents_at_work()
        for event in self._runtime.bus.since(self._seen, KEPT_EVENTS):
            self._take(event)
            self._seen = event.seq
        return self._request or ("working" if has_agents_at_work else self._turn)

    def _take(self, event: events.Event) -> None:
        match event:
            # A long turn's start may be among the events that are no longer kept.
            case events.TurnStarted() | events.TextDelta() | events.ThinkingDelta():
                self._turn = "working"
            case events.Result():
                self._turn = "idle" if event.outcome in ("done", "interrupted") else "failed"
            case events.ApprovalRequest() | events.PlanRequest():
                self._request = "waiting_for_approval"
            case events.QuestionRequest():
                self._request = "waiting_for_answer"
            case events.RequestAnswered():
                self._request = None

    async def _has_agents_at_work(self) -> bool:
        teams: Teams = self._runtime.services[Teams]
        crew = teams.opened
        return crew is not None and await crew.desk.read(
            lambda books: books.has_agents_at_work(crew.id)
        )
