"""The first stage: take the terminal, and echo keys while the rest of the program loads.

It understands plain typing. From the first key that it does not, it only keeps the bytes.
"""

import codecs
import os
import re
import select
import signal
import sys
import termios
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any, Self

ALTERNATE_SCREEN = "\x1b[?1049h"
_PASTE_MARKS = "\x1b[?2004h"
# Mouse and focus reports, paste marks, line wrap, the cursor and colours.
_ORDINARY_MODES = "\x1b[?1000l\x1b[?1002l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[0m"
_MAIN_SCREEN = "\x1b[?1049l"
# Kitty's keyboard protocol, and reports of the window's size.
_ORDINARY_KEYS = "\x1b[<u\x1b[?2048l"
_ECHO_SECONDS = 1


class EarlyStage:
    """Whatever happens inside its `with` block, the terminal is restored."""

    def __init__(self) -> None:
        # As the terminal was found. A start without a terminal never enters the block.
        self.attributes: list[Any] | None = None
        self.draft = ""
        self.submitted: list[str] = []
        # How many of those a session or the prompt has taken.
        self._taken = 0
        self.unread = ""
        self.decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        # Called from the reading thread.
        self.on_submit: Callable[[], object] = lambda: None
        self.holds_screen = False
        self._wake_end, self._wake = os.pipe()
        self._thread = threading.Thread(target=self._read, daemon=True)

    def __enter__(self) -> Self:
        self.attributes = termios.tcgetattr(sys.stdin)
        self.holds_screen = True
        try:
            self._take_terminal()
        except BaseException:  # Ctrl+C too
            self.__exit__()
            raise
        return self

    def _take_terminal(self) -> None:
        exit_on_signals()
        quiet = termios.tcgetattr(sys.stdin)
        quiet[0] &= ~(termios.ICRNL | termios.IXON)
        quiet[3] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN)
        quiet[6][termios.VMIN], quiet[6][termios.VTIME] = 1, 0
        # These two would stop the process with the terminal as it is. They are kept as keys.
        disabled = os.fpathconf(sys.stdin.fileno(), "PC_VDISABLE")
        quiet[6][termios.VSUSP] = quiet[6][termios.VQUIT] = disabled
        termios.tcsetattr(sys.stdin, termios.TCSANOW, quiet)
        _write(f"\r\x1b[K{ALTERNATE_SCREEN}{_PASTE_MARKS}")  # over what the terminal has echoed
        if select.select([sys.stdin], [], [], 0)[0]:
            # Typed while the terminal still turned Enter into a line feed.
            self._take(self.decode(os.read(sys.stdin.fileno(), 4096)).replace("\n", "\r"))
        self._draw()
        self._thread.start()

    def __exit__(self, *_exception: object) -> None:
        self.stop()
        if self.attributes is not None:
            _restore(self.attributes, _MAIN_SCREEN if self.holds_screen else "")

    def stop(self) -> None:
        if self._thread.is_alive():
            os.write(self._wake, b".")
            self._thread.join()

    def take_submitted(self) -> list[str]:
        """The prompts that have been entered since the last call."""
        waiting = self.submitted[self._taken :]
        self._taken += len(waiting)
        return waiting

    def take_unsent(self) -> str:
        """All that nothing has taken, for a start that has failed."""
        self.stop()
        rest = re.sub(r"\x1b(\[[0-?]*[ -~]|O.)?|[^\t\n\r -~\xa0-\U0010ffff]", "", self.unread)
        text = "\n".join([*self.take_submitted(), self.draft + rest.replace("\r", "\n")])
        self.draft = self.unread = ""
        return text.strip()

    def _read(self) -> None:
        while self._wake_end not in select.select([sys.stdin, self._wake_end], [], [])[0]:
            try:
                data = os.read(sys.stdin.fileno(), 65_536)
            except OSError:
                return  # the terminal is gone, and SIGHUP is on its way
            if not data:
                return
            self._take(self.decode(data))
            self._draw()

    def _take(self, text: str) -> None:
        for at, character in enumerate(text):
            if self.unread or not self._understands(character):
                self.unread += text[at:]
                return

    def _understands(self, character: str) -> bool:
        draft = self.draft
        if character.isprintable():
            self.draft += character
        elif character in "\x7f\b":
            self.draft = draft[:-1]
        elif character != "\r" or not _is_plain_prompt(draft):
            return False
        elif draft.strip():
            self.submitted.append(draft)
            self.draft = ""
            self.on_submit()
        return True

    def _draw(self) -> None:
        columns, lines = os.get_terminal_size(sys.stdin.fileno())
        rule = f"\x1b[2m{'─' * columns}\x1b[0m"
        # Other characters may take two cells each.
        room = columns - 4 if self.draft.isascii() else columns // 2 - 2
        text = self.draft[-max(1, room) :]
        rows = {
            2: "   \x1b[1mketch\x1b[0m",
            lines - 3: rule,
            lines - 1: rule,
            lines - 2: f" › {text}",
        }
        _write("".join(f"\x1b[{max(1, at)};1H\x1b[K{row}" for at, row in rows.items()))


def _is_plain_prompt(draft: str) -> bool:
    return not (draft.startswith(("/", "!")) or "@" in draft or draft.endswith("\\"))


def _write(text: str) -> None:
    with suppress(OSError):  # the terminal is gone
        os.write(sys.stdout.fileno(), text.encode())


def restore_after_kill(attributes: list[Any]) -> None:
    """For a terminal that the UI had no time to give back."""
    _restore(attributes, _ORDINARY_KEYS + _MAIN_SCREEN)


def _restore(attributes: list[Any], more: str) -> None:
    _write(_ORDINARY_MODES + more)
    with suppress(termios.error):  # the terminal is gone
        termios.tcsetattr(sys.stdin, termios.TCSANOW, attributes)


def exit_on_signals() -> None:
    """One that is sent to the whole job comes twice, as the shell's child passes it on too."""
    deaf_until = 0.0

    def leave(number: int, _frame: FrameType | None) -> None:
        nonlocal deaf_until
        if time.monotonic() >= deaf_until:
            deaf_until = time.monotonic() + _ECHO_SECONDS
            raise SystemExit(128 + number)

    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, leave)
