"""What the live panels share: they follow a tab's events, and have a list to move in."""

from ketch.events import Event
from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import BLANK, Row, span
from ketch.frontends.tui.overlays import base
from ketch.frontends.tui.overlays.base import Overlay
from ketch.frontends.tui.tab import Tab
from ketch.frontends.tui.ui import Ui

_STEPS = {"previous": -1, "next": 1, "k": -1, "j": 1}


class LivePanel(Overlay[None]):
    def __init__(self, ui: Ui, tab: Tab) -> None:
        super().__init__()
        self._ui = ui
        self._tab = tab

    async def open(self) -> None:
        self._ui.listeners.append(self._listen)
        try:
            self._take(None)
            await self._ui.show(self)
        finally:
            self._ui.listeners.remove(self._listen)

    def _listen(self, tab: Tab, event: Event | None) -> None:
        if tab is self._tab:
            self._take(event)

    def _take(self, event: Event | None) -> None:
        """With None, the status may have changed."""

    def _footer(self, hints: list[str], width: int, palette: Palette) -> Row:
        """The last hints go first. A question waits below a panel, and must not be missed."""
        if (request := self._tab.request) is not None:
            asker = self._tab.asker_of(request) or "The lead"
            waiting = span(f"  {asker} needs an answer · esc shows it", palette.warning)
            return Row(rows.cropped([waiting], width))
        kept = list(hints)
        while kept and len(" · ".join([*kept, "esc closes"])) > width - 2:
            kept.pop()
        return base.footer(" · ".join([*kept, "esc closes"]), width, palette)


def step_of(key: str, action: str | None) -> int:
    """Up or down the list, or 0."""
    return _STEPS.get(action or key, 0)


def filled(drawn: list[Row], height: int) -> list[Row]:
    return (drawn + [BLANK] * height)[: max(height, 0)]
