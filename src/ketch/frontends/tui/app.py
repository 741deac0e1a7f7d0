"""The Textual app. It carries input to the UI, and the UI's rows to the screen."""

import asyncio
import gc
import os
import signal
import sys
import termios
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from rich.segment import Segment
from textual import events
from textual.app import App, ComposeResult
from textual.geometry import Offset, Region
from textual.strip import Strip
from textual.widget import Widget

from ketch.errors import UsageError
from ketch.frontends.tui import detaching, driver, frame, lifecycle, mouse, tether
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import BLANK, Row
from ketch.frontends.tui.keys import decoder, router
from ketch.frontends.tui.launch import Ending, Start
from ketch.frontends.tui.moving import Mover
from ketch.frontends.tui.ui import Ui

# Between frames that events cause. A key's frame never waits.
_STREAM_FRAME_SECONDS = 1 / 25
# Between looks at a terminal that takes no output. Sessions go on meanwhile.
_BEHIND_SECONDS = 0.1


class Canvas(Widget):
    """The whole window, through the line API. Only rows that have changed are drawn again."""

    DEFAULT_CSS = "Canvas { width: 100%; height: 100%; }"

    def __init__(self, palette: Palette) -> None:
        super().__init__()
        self._rows: list[Row] = []
        self._palette = palette

    def show(self, rows: list[Row], palette: Palette) -> None:
        old, self._rows = self._rows, rows
        if palette is not self._palette or len(old) != len(rows):
            self._palette = palette
            self.refresh()
        elif changed := [y for y, row in enumerate(rows) if row != old[y]]:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def render_line(self, y: int) -> Strip:
        row, base = self._rows[y] if y < len(self._rows) else BLANK, self._palette.base
        spans = [Segment(text, base + style) for text, style, _ in row.spans if text]
        strip = Strip(spans)
        if row.fill and strip.cell_length < self.size.width:
            strip = strip.adjust_cell_length(self.size.width - 1, base + row.fill)
        return strip.adjust_cell_length(self.size.width, base)


class KetchApp(App[None], inherit_bindings=False):
    ALLOW_SELECT = False
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, start: Start) -> None:
        self._decoder = decoder.Decoder()
        super().__init__(
            driver_class=driver.taking_over(start.early, self._decoder), ansi_color=True
        )
        self.ending = Ending()
        self.mover = Mover(self, start.request.tether)
        self.ui = Ui(self, start)
        self._canvas = Canvas(self.ui.palette)
        self._next_frame: asyncio.Handle | None = None
        self._last_frame = 0.0
        self._borrower: asyncio.Task[object] | None = None

    def compose(self) -> ComposeResult:
        yield self._canvas

    def on_mount(self) -> None:
        loop = asyncio.get_running_loop()
        loop.set_task_factory(None)  # the engine counts on a task starting after its creator yields
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._on_signal, number)
        loop.add_signal_handler(signal.SIGHUP, self.on_hangup)
        loop.add_signal_handler(signal.SIGTSTP, self.stop_process)
        self.mover.watch()
        self._decoder.splits_escapes = self.ui.uses_vim
        self.repaint(at_once=True)

    def on_caught_up(self) -> None:
        lifecycle.begin(self.ui)

    def on_hangup(self) -> None:
        if not self.mover.is_detached:  # one hangup is told in several ways
            self.ui.spawn(self._outlive_terminal())

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste | events.MouseEvent):
            with self.ui.guarded():
                self._on_input(event)
            self._decoder.splits_escapes = self.ui.uses_vim
            return
        if isinstance(event, events.AppFocus | events.AppBlur):
            self.ui.has_focus = isinstance(event, events.AppFocus)
        await super().on_event(event)
        if isinstance(event, events.Resize):
            self.repaint(at_once=True)

    def repaint(self, at_once: bool = False) -> None:
        loop = asyncio.get_running_loop()
        if self._next_frame is not None and at_once:
            self._next_frame.cancel()
        elif self._next_frame is not None:
            return
        wait = 0 if at_once else self._last_frame + _STREAM_FRAME_SECONDS - time.monotonic()
        self._next_frame = loop.call_later(max(0, wait), self._paint)

    def send_control(self, sequence: str) -> None:
        if self._driver is not None:
            self._driver.write(sequence)

    def leave(self) -> None:
        self.ui.spawn(self._leave())

    def fail(self, error: Exception) -> None:
        self.ending.error = error
        self.exit()

    def stop_process(self) -> None:
        if self.mover.has_left_home:  # the shell's job is `ketch attach`
            if self._borrower is None:
                self.ui.spawn(self.mover.detach("", tether.SUSPEND))
        elif self._borrower is not None:  # it has restored the terminal itself
            _stop_until_foreground()
        else:
            with self.suspend():
                _stop_until_foreground()

    @property
    def can_move(self) -> bool:
        return self.ui.has_begun and self.is_running and not self._exit

    async def end_loan(self) -> None:
        """An editor must have given the terminal back before it can be restored."""
        if (borrower := self._borrower) is not None:
            borrower.cancel()
            await asyncio.wait([borrower])

    def hide(self) -> None:
        self._terminal.let_go()

    def show(self) -> None:
        self.ui.has_focus = None
        with self._context():
            self._terminal.take_new_terminal()
            self.refresh(layout=True)
        self.repaint(at_once=True)

    @asynccontextmanager
    async def lent(self) -> AsyncIterator[None]:
        """Another program has the terminal meanwhile. Sessions go on."""
        failure: BaseException | None = None
        if self._borrower is not None:
            raise UsageError("The editor is already open.")
        self._borrower = asyncio.current_task()
        with self.suspend():
            try:
                yield
            except BaseException as error:  # noqa: BLE001 - raised below, with the screen back
                failure = error
        self._borrower = None
        if failure is not None:
            raise failure

    @property
    def _terminal(self) -> driver.Driver:
        assert isinstance(self._driver, driver.Driver)
        return self._driver

    def _on_input(self, event: events.Key | events.Paste | events.MouseEvent) -> None:
        if isinstance(event, events.MouseMove) and not event.button:
            return
        self.repaint(at_once=True)
        lifecycle.take_over(self.ui)
        if isinstance(event, events.Key):
            router.press(self.ui, decoder.name_of(event))
        elif isinstance(event, events.Paste):
            router.paste(self.ui, event.text)
        else:
            mouse.handle(self.ui, event)

    def _paint(self) -> None:
        self._next_frame = None
        if self.is_running and self._terminal.is_behind:
            self._next_frame = asyncio.get_running_loop().call_later(_BEHIND_SECONDS, self._paint)
        elif self.is_running and not self.mover.is_detached:
            try:
                drawn = frame.draw(self.ui, *self.size)
            except Exception as error:  # noqa: BLE001 - better to end than to leave a frozen screen
                self._handle_exception(error)
                return
            self.cursor_position = Offset(*drawn.cursor)  # input methods open their window there
            with self._context():
                self._canvas.show(drawn.rows, self.ui.palette)
        self._last_frame = time.monotonic()

    def _on_signal(self, number: int) -> None:
        if number != signal.SIGINT or self._borrower is None:  # Ctrl+C is the editor's then
            self.ending.code = 128 + number
            self.leave()

    async def _outlive_terminal(self) -> None:
        if not await detaching.outlive_terminal(self.ui):
            self._on_signal(signal.SIGHUP)

    async def _leave(self) -> None:
        await self.end_loan()
        self.exit()

    def _handle_exception(self, error: Exception) -> None:
        """Textual would print a traceback with every local variable, keys included."""
        self.fail(error)


def _stop_until_foreground() -> None:
    """Stop the whole job, so that the shell also comes back from under a wrapper such as uv."""
    handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    os.kill(0, signal.SIGTSTP)
    with suppress(termios.error):  # the terminal is gone
        termios.tcdrain(sys.stdin)  # after `bg`, this stops it again
    signal.signal(signal.SIGTSTP, handler)


async def run(start: Start) -> Ending:
    environment = dict(os.environ)
    app = KetchApp(start)
    os.environ.update(environment)  # Textual takes NO_COLOR out, and later sessions need it
    gc.freeze()  # what has been imported need never be scanned again
    try:
        await lifecycle.prepare(app.ui)
        await app.run_async()
    finally:
        start.request.farewell.extend(await lifecycle.finish(app.ui))
    return app.ending
