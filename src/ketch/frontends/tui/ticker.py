"""Repaint for the spinner, and look for jobs that have ended. It sleeps when idle."""

import asyncio

from ketch.events import Event
from ketch.frontends.tui import frame
from ketch.frontends.tui.tab import Tab
from ketch.frontends.tui.ui import Ui

_JOB_POLL_SECONDS = 2


class Ticker:
    def __init__(self, ui: Ui) -> None:
        self._ui = ui
        self._timer: asyncio.TimerHandle | None = None
        self._timer_pause: float | None = None

    def listen(self, _tab: Tab, _event: Event | None) -> None:
        if self._pause() != self._timer_pause:
            self._schedule()

    def _pause(self) -> float | None:
        tab = self._ui.tab
        if tab.is_busy and tab.request is None:
            return frame.SPINNER_SECONDS
        return _JOB_POLL_SECONDS if tab.status and tab.status.running_jobs else None

    def _schedule(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer_pause = self._pause()
        if self._timer_pause is not None:
            self._timer = asyncio.get_running_loop().call_later(self._timer_pause, self._tick)

    def _tick(self) -> None:
        if self._timer_pause == _JOB_POLL_SECONDS:
            self._ui.tab.refresh_status()
        self._ui.host.repaint()
        self._schedule()
