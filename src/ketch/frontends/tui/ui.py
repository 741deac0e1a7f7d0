"""The UI's state, and the few services that every part of it uses. What keys do is elsewhere."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import Any, Protocol, TypeVar

from ketch.errors import KetchError
from ketch.events import CommandInfo, Event
from ketch.frontends.completion.mentions import Mentions
from ketch.frontends.completion.offers import Completion
from ketch.frontends.tui import items
from ketch.frontends.tui.draw import palette
from ketch.frontends.tui.draw.blocks import Tone
from ketch.frontends.tui.keys.keymap import Keymap
from ketch.frontends.tui.keys.typist import Typist
from ketch.frontends.tui.launch import Start
from ketch.frontends.tui.moving import Mover
from ketch.frontends.tui.overlays.base import Field, Overlay
from ketch.frontends.tui.prompt.history import History
from ketch.frontends.tui.tab import Tab

log = logging.getLogger(__name__)
T = TypeVar("T")
FLASH_SECONDS = 2.5


class Host(Protocol):
    """The terminal."""

    mover: Mover

    def repaint(self, at_once: bool = False) -> None: ...

    def send_control(self, sequence: str) -> None: ...

    def leave(self) -> None: ...

    def fail(self, error: Exception) -> None: ...

    def stop_process(self) -> None: ...

    def lent(self) -> AbstractAsyncContextManager[None]: ...


class Ui:
    def __init__(self, host: Host, start: Start) -> None:
        self.host = host
        self.start = start
        self.config = start.config
        self.palette = palette.named(palette.DEFAULT_THEME)
        self.keymap = Keymap([])
        self.uses_vim = False
        self.history = History(start.config.paths, start.config.settings.session_persist)
        self.mentions = Mentions(start.config)
        # The sessions' commands, and the terminal's own.
        self.commands: list[CommandInfo] = []
        self.commands_loaded = asyncio.Event()
        self.own_commands: list[CommandInfo] = []
        self.listeners: list[Callable[[Tab, Event | None], None]] = []
        self.tabs = [Tab(self.on_event, self.guarded)]
        self.tab = self.tabs[0]
        self.other_tab: Tab | None = None
        # The last one is on top.
        self.overlays: list[Overlay[Any]] = []
        self.completion: Completion | None = None
        self.search: Field | None = None
        self.pending_keys: tuple[str, ...] = ()
        self.typist = Typist(host.repaint)
        # None until the terminal has said.
        self.has_focus: bool | None = None
        self.has_taken_over = self.has_begun = False
        self._flash = ("", 0.0)
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def overlay(self) -> Overlay[Any] | None:
        return next((each for each in reversed(self.overlays) if not each.closed.done()), None)

    @property
    def flashed(self) -> str:
        text, until = self._flash
        return text if time.monotonic() < until else ""

    def known_commands(self) -> list[CommandInfo]:
        infos = {info.name: info for info in (*self.commands, *self.own_commands)}
        infos.pop("pin", None)  # a key does that here
        return [infos[name] for name in sorted(infos)]

    async def all_commands(self) -> list[CommandInfo]:
        """Waits for an open session's commands, which take a moment to load."""
        if self.tab.id is not None:
            await self.commands_loaded.wait()
        return self.known_commands()

    def flash(self, text: str) -> None:
        """Show a word above the prompt, for a moment."""
        self._flash = (text, time.monotonic() + FLASH_SECONDS)
        self.host.repaint()
        asyncio.get_running_loop().call_later(FLASH_SECONDS, self.host.repaint)

    def say(self, text: str, tone: Tone = "muted") -> None:
        self.tab.timeline.add(items.remark(text, tone))
        self.host.repaint()

    def on_event(self, tab: Tab, event: Event | None) -> None:
        with self.guarded():
            for listener in self.listeners:
                listener(tab, event)
        self.host.repaint()

    async def show(self, overlay: Overlay[T]) -> T | None:
        """One that interrupts waits below whatever the person has open."""
        self.overlays.insert(0 if overlay.interrupts else len(self.overlays), overlay)
        if overlay.interrupts and self.tab.draft.text:
            self.typist.note_key()  # they may only have stopped to think
        self.host.repaint(at_once=True)
        try:
            return await overlay.closed
        finally:
            self.overlays.remove(overlay)
            self.host.repaint(at_once=True)

    def spawn(self, work: Coroutine[Any, Any, object]) -> None:
        async def guarded() -> None:
            with self.guarded():
                await work
            self.host.repaint(at_once=True)

        task = asyncio.create_task(guarded())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: work.close())  # it may be cancelled before it starts

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """A fault in one part of the UI is shown, and costs neither a session nor a draft."""
        try:
            yield
        except (KetchError, OSError) as error:
            self.say(str(error), "error")
        except Exception as error:
            log.exception("The terminal UI failed")
            self.say(f"Internal error: {error!r}. The session is safe.", "error")

    async def stop_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
