"""Another agent's transcript: what the ledger has of it, and then its events as they come."""

from ketch import events
from ketch.engine.replay import is_unknown_outcome
from ketch.events import AgentStatus
from ketch.frontends.tui.tab import Tab
from ketch.frontends.tui.team.roster import is_active
from ketch.frontends.tui.timeline import Timeline
from ketch.frontends.tui.viewport import Viewport

_STORED = (events.TurnStarted, events.ReplyFinished, events.ToolFinished, events.MailReceived)
_MOST_READINGS = 5


class Following:
    def __init__(self, tab: Tab, agent: AgentStatus) -> None:
        self.agent = agent
        self.is_loaded = False
        self._tab = tab
        self._timeline = Timeline(tab.roster.colours)
        self.view = Viewport(self._timeline.items)
        # A reply's calls are stored with it, before their events come.
        self._replayed_calls: set[str] = set()
        self._stored_events = 0

    async def load(self) -> None:
        """What is stored during a reading may or may not be in it, so it then reads again."""
        for _ in range(_MOST_READINGS):
            before = self._stored_events
            history = await self._tab.session.history_of(self.agent.session_id)
            if self._stored_events == before:
                break
        if is_active(self.agent):
            history = _with_calls_open(history)
        history += self._tab.roster.activity_of(self.agent).streamed
        for event in history:
            self._timeline.take(event)
        self._replayed_calls = {e.call_id for e in history if isinstance(e, events.ToolStarted)}
        self.is_loaded = True

    def take(self, event: events.Event) -> None:
        self._stored_events += isinstance(event, _STORED)
        is_known = isinstance(event, events.ToolStarted) and event.call_id in self._replayed_calls
        if self.is_loaded and not is_known:
            self._timeline.take(event)

    def fold_or_unfold(self) -> None:
        foldable = [item for item in self._timeline.items if item.can_fold]
        folded = [item for item in foldable if not item.is_expanded]
        for item in folded or foldable:
            item.toggle()


def _with_calls_open(history: list[events.Event]) -> list[events.Event]:
    """Those of the latest reply that have no result are still running."""
    replies = [at for at, event in enumerate(history) if isinstance(event, events.ReplyFinished)]
    start = replies[-1] if replies else 0
    return history[:start] + [event for event in history[start:] if not is_unknown_outcome(event)]
