"""The whole UI on a real session, with a stand-in for the terminal."""

import asyncio
import os
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from support.model import WAIT_SECONDS

from ketch.config import layers
from ketch.config.paths import Paths
from ketch.frontends.tui import frame, launch, lifecycle
from ketch.frontends.tui.keys import router
from ketch.frontends.tui.ui import Ui


class Window:
    def __init__(self, start):
        self.size = (100, 40)
        self.controls = []
        self.has_left = False
        self._changed = asyncio.Event()
        self.ui = Ui(self, start)

    def repaint(self, at_once=False):
        self._changed.set()

    def send_control(self, sequence):
        self.controls.append(sequence)
        self._changed.set()

    def leave(self):
        self.has_left = True

    def screen(self):
        """With runs of spaces as one."""
        drawn = frame.draw(self.ui, *self.size).rows
        return "\n".join(" ".join(row.text.split()) for row in drawn)

    def press(self, *keys):
        for key in keys:
            router.press(self.ui, "space" if key == " " else key)

    def send(self, line):
        self.press(*line, "enter")

    async def until(self, condition):
        """Looks again at each repaint, so that a missing one fails too."""
        while not condition(screen := self.screen()):
            self._changed.clear()
            try:
                await asyncio.wait_for(self._changed.wait(), WAIT_SECONDS)
            except TimeoutError:
                pytest.fail(f"waited in vain:\n{screen}")
        assert "Internal error" not in screen, screen
        return screen

    async def expect(self, *texts):
        return await self.until(lambda screen: all(text in screen for text in texts))

    async def idle(self, *texts):
        return await self.until(
            lambda screen: all(text in screen for text in texts) and not self.ui.tab.is_working
        )


@pytest.fixture
def opened_window(agent):
    """Use it as `async with opened_window() as window`. It takes a Session's options."""

    @asynccontextmanager
    async def opened(**options):
        def session(session_id=None, _model=None):
            return agent.session(**{"interactive": True, "resume": session_id or False} | options)

        config = layers.load(Paths.discover(agent.project, os.environ), os.environ, {})
        request = launch.Request(str(agent.project), False, False, False, session, session, [])
        first = await launch.Opened.of(session())
        nothing_typed = SimpleNamespace(draft="", submitted=[], take_submitted=list)
        window = Window(launch.Start(request, nothing_typed, config, first))
        try:
            await lifecycle.prepare(window.ui)
            lifecycle.begin(window.ui)
            await window.ui.all_commands()
            yield window
        finally:
            window.farewell = await lifecycle.finish(window.ui)

    return opened
