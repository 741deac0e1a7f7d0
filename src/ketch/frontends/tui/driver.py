"""Textual's driver, made to take over from the first stage and to sleep while nothing is typed."""

import os
import re
import select
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from textual import constants, events
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

from ketch.frontends.tui.early import ALTERNATE_SCREEN, EarlyStage

_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_ESCAPE_SECONDS = 0.025
# A paste whose end was lost must not swallow the keyboard.
_PASTE_SECONDS = 5
_ESCAPE_KEY, _ALT_ENTER = "\x1b[27u", "\x1b[13;3u"


class CaughtUp(Message):
    """All that was typed during start-up has been sent."""


class Hangup(Message):
    """The terminal is gone."""


class Decoder:
    """Text from the terminal, as Textual's events. A paste is cut out whole, for speed."""

    def __init__(self) -> None:
        self._parser = XTermParser()
        self._held = ""
        self._paste: list[str] | None = None
        # With vim's keys, Esc and a quick letter are two keys and not an Alt chord.
        self.splits_escapes = False

    @property
    def patience(self) -> float | None:
        """How long to wait for more before `flush`."""
        return (
            _PASTE_SECONDS if self._paste is not None else _ESCAPE_SECONDS if self._held else None
        )

    def feed(self, text: str) -> Iterator[Message]:
        text, self._held = self._held + text, ""
        while text:
            mark = _PASTE_START if self._paste is None else _PASTE_END
            before, found, text = text.partition(mark)
            if not found and (unfinished := re.search(r"\x1b(\[[0-?]{0,30}|O)?\Z", before[-40:])):
                before, self._held = before.removesuffix(unfinished[0]), unfinished[0]
            if self._paste is None:
                yield from self._keys(before)
                self._paste = [] if found else None
            else:
                self._paste.append(before)
                yield from self.flush() if found else ()

    def flush(self) -> Iterator[Message]:
        held, self._held = self._held, ""
        if self._paste is not None:
            pieces, self._paste = self._paste, None
            yield events.Paste("".join(pieces))
        elif held:
            yield from self._keys(_ESCAPE_KEY + held[1:])

    def _keys(self, text: str) -> Iterator[Message]:
        lone = r"\x1b(?![\[O]|\r)" if self.splits_escapes else r"\x1b(?=\x1b|\Z)"
        text = re.sub(lone, _ESCAPE_KEY, text).replace("\x1b\r", _ALT_ENTER)
        if text:
            yield from self._parser.feed(text)
            yield from self._parser.tick()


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

    def start_application_mode(self) -> None:
        self.early.stop()
        self.is_active = True
        super().start_application_mode()  # type: ignore[no-untyped-call]
        self.attrs_before = self.early.attributes
        self.early.holds_screen = True

    def stop_application_mode(self) -> None:
        super().stop_application_mode()
        self.is_active = self.early.holds_screen = False

    def write(self, data: str) -> None:
        # Entering it twice would lose the place of the shell's cursor.
        if self.is_active and not (data == ALTERNATE_SCREEN and self.early.holds_screen):
            super().write(data)

    def disable_input(self) -> None:
        os.write(self._wake, b".")
        super().disable_input()
        os.read(self._wake_end, 64)

    def run_input_thread(self) -> None:
        unread, self.early.unread = self.early.unread, ""
        self._send([*self.decoder.feed(unread), CaughtUp()])
        while True:
            ready, _, _ = select.select(
                [self.fileno, self._wake_end], [], [], self.decoder.patience
            )
            if self._wake_end in ready:
                return
            data = _read(self.fileno) if ready else None
            if data == b"":
                self._send([Hangup()])
                return
            self._send(
                list(self.decoder.feed(self.early.decode(data)) if data else self.decoder.flush())
            )

    def _send(self, messages: list[Message]) -> None:
        for message in messages:
            self.process_message(message)


def taking_over(early: EarlyStage, decoder: Decoder) -> type[Driver]:
    """Textual takes a class, and makes the driver itself."""
    constants.ESCAPE_DELAY = 0  # type: ignore[misc]  # the decoder has done the waiting
    return type("Driver", (Driver,), {"early": early, "decoder": decoder})


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 65_536)
    except OSError:
        return b""  # as a closed terminal does on Linux
