"""/detach, and each tab as `ketch attach` finds it."""

import socket
from collections.abc import Callable

from ketch.api import runtime_of
from ketch.errors import KetchError, UsageError
from ketch.features.neighbours.feature import presence_of
from ketch.frontends.tui.tab import Tab
from ketch.frontends.tui.ui import Ui


class TabTerminal:
    def __init__(self, ui: Ui, bring_forward: Callable[[], None]) -> None:
        self._ui = ui
        self._bring_forward = bring_forward

    @property
    def is_detached(self) -> bool:
        return self._ui.host.mover.is_detached

    async def attach(self, caller: socket.socket, source: int, screen: int) -> None:
        self._bring_forward()
        await self._ui.host.mover.attach(caller, source, screen)


def announce(ui: Ui, tab: Tab, bring_forward: Callable[[], None]) -> None:
    presence_of(runtime_of(tab.session)).terminal = TabTerminal(ui, bring_forward)


async def detach(ui: Ui) -> None:
    """It raises, and keeps the terminal, if there would be no way back."""
    if ui.tab.id is None:
        raise UsageError("There is no session to leave running yet. Use /connect.")
    await presence_of(runtime_of(ui.tab.session)).require_reachable()
    await ui.host.mover.detach(farewell(ui))


async def outlive_terminal(ui: Ui) -> bool:
    """Its terminal has gone. Returns whether it goes on."""
    if not ui.host.mover.has_left_home and ui.config.settings.on_hangup != "detach":
        return False
    try:
        await detach(ui)
    except KetchError:
        return False  # nobody could come back to it, and nobody is left to tell
    return True


def farewell(ui: Ui) -> str:
    return f"Detached. `ketch attach {(ui.tab.id or '')[:8]}` returns to it."
