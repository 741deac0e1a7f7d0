"""Textual's driver, made to take over from the first stage and to sleep while nothing is typed."""

import os
import select
import signal
import sys
import termios
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from textual.drivers._writer_thread import MAX_QUEUED_WRITES
from textual.drivers.linux_driver import LinuxDriver
from textual.events import Resize
from textual.geometry import Size
from textual.message import Message

from ketch.frontends.tui.early import ALTERNATE_SCREEN, EarlyStage
from ketch.frontends.tui.keys.decoder import Decoder

# Textual asks for every movement of the mouse, which would wake an idle process.
_ALL_MOVEMENT, _DRAGS = "\x1b[?1003", "\x1b[?1002"
_USUAL_SIZE = Size(80, 24)


class CaughtUp(Message):
    """All that was typed during start-up has been sent."""


class Hangup(Message):
    """The terminal is gone."""


class _Screen:
    """Output that may fail. Textual's writer would stop at an error, and the program then hang."""

    def write(self, text: str) -> None:
        with suppress(OSError):
            assert sys.__stdout__ is not None
            sys.__stdout__.buffer.write(text.encode("utf-8", "replace"))

    def flush(self) -> None:
        with suppress(OSError):
            assert sys.__stdout__ is not None
            sys.__stdout__.buffer.flush()


class Driver(LinuxDriver):
    early: EarlyStage
    decoder: Decoder

    def __init__(self, *given: Any, **named: Any) -> None:
        super().__init__(*given, **named)
        self._file = _Screen()  # type: ignore[assignment]
        self._wake_end, self._wake = os.pipe()
        self.is_active = False
        signal.signal(signal.SIGCONT, signal.SIG_DFL)  # the app does its own suspending

    def start_application_mode(self) -> None:
        self.early.stop()
        if self.early.attributes is None:  # it starts without a terminal
            self._send([Resize(_USUAL_SIZE, _USUAL_SIZE), CaughtUp()])
            return
        self.is_active = True
        super().start_application_mode()  # type: ignore[no-untyped-call]
        if self._writer_thread is not None:  # a full queue would stop the event loop
            self._writer_thread._queue.maxsize = 0
        self.attrs_before = self.early.attributes
        self.early.holds_screen = True

    def stop_application_mode(self) -> None:
        if self.is_active:
            super().stop_application_mode()
        self.is_active = self.early.holds_screen = False

    @property
    def is_behind(self) -> bool:
        writer = self._writer_thread
        return writer is not None and writer._queue.qsize() > MAX_QUEUED_WRITES

    def let_go(self) -> None:
        self.suspend_application_mode()
        self.early.attributes = None

    def take_new_terminal(self) -> None:
        """Nothing that the last one said of itself, or left half typed, holds for this one."""
        with suppress(termios.error):  # it is gone already, and its caller with it
            self.early.attributes = termios.tcgetattr(self.fileno)
        self.input_tty, self._in_band_window_resize, self._mouse_pixels = True, False, False
        list(self.decoder.flush())
        self.resume_application_mode()

    def write(self, data: str) -> None:
        # Entering it twice would lose the place of the shell's cursor.
        if self.is_active and not (data == ALTERNATE_SCREEN and self.early.holds_screen):
            super().write(data.replace(_ALL_MOVEMENT, _DRAGS))

    def disable_input(self) -> None:
        if not self.is_active:
            return
        os.write(self._wake, b".")
        super().disable_input()
        os.read(self._wake_end, 64)

    def run_input_thread(self) -> None:
        unread, self.early.unread = self.early.unread, ""
        self._send([*self.decoder.feed(unread), CaughtUp()])
        while True:
            watched = [self.fileno, self._wake_end]
            ready, _, _ = select.select(watched, [], [], self.decoder.patience)
            if self._wake_end in ready:
                return
            if not ready:
                self._send(self.decoder.flush())
            elif data := _read(self.fileno):
                self._send(self.decoder.feed(self.early.decode(data)))
            else:
                self._send([Hangup()])
                return

    def _get_terminal_size(self) -> tuple[int, int]:
        """Textual would believe an exported COLUMNS, and never follow a resize."""
        try:
            columns, lines = os.get_terminal_size(self.fileno)
        except OSError:
            columns = lines = 0  # the terminal is gone
        return columns or _USUAL_SIZE.width, lines or _USUAL_SIZE.height

    def _send(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self.process_message(message)


def taking_over(early: EarlyStage, decoder: Decoder) -> type[Driver]:
    """Textual takes a class, and makes the driver itself."""
    return type("Driver", (Driver,), {"early": early, "decoder": decoder})


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 65_536)
    except OSError:
        return b""  # as a closed terminal does on Linux
