"""Call the person when a session needs an answer, or has finished."""

import asyncio

from ketch import events
from ketch.frontends.tui.tab import Tab
from ketch.frontends.tui.ui import Ui
from ketch.text import one_line, printable

# Mail that came during a turn's last request starts another turn a moment after it.
_WAKING_SECONDS = 0.5


class Bell:
    def __init__(self, ui: Ui) -> None:
        self._ui = ui
        self._latest_results: dict[Tab, events.Result] = {}

    def listen(self, tab: Tab, event: events.Event | None) -> None:
        if isinstance(event, events.Request):
            if tab.turn_began is not None or tab.asker_of(event):
                self._ring(tab, "needs an answer")
        elif isinstance(event, events.Result):
            self._latest_results.pop(tab, None)
            if event.outcome == "done" and tab.roster.has_heard_of_agents:
                self._latest_results[tab] = event
                self._ui.spawn(self._finish_unless_agents_work(tab, event))
            elif event.outcome != "interrupted":  # after a failure, no mail wakes the lead
                self._finish(tab)

    async def _finish_unless_agents_work(self, tab: Tab, result: events.Result) -> None:
        """If they do, their mail brings another turn."""
        await asyncio.sleep(_WAKING_SECONDS)
        if tab.id is not None:
            await tab.load_status()
        if self._latest_results.get(tab) is result:
            del self._latest_results[tab]
            if tab.id is not None and tab.turn_began is None and not tab.has_agents_at_work:
                self._finish(tab)

    def _finish(self, tab: Tab) -> None:
        tab.has_news = tab is not self._ui.tab
        self._ring(tab, "has finished")

    def _ring(self, tab: Tab, news: str) -> None:
        ui, kind = self._ui, self._ui.config.settings.notifications
        if kind == "off" or (ui.has_focus and tab is ui.tab):
            return
        notice = f"\x1b]9;ketch {news}: {printable(one_line(tab.title, 60))}\a"
        ui.host.send_control(f"{notice}\a" if kind == "desktop" else "\a")
