"""What every overlay is, and the one-line field that some have."""

import asyncio
import re
from typing import Generic, TypeVar

from rich.segment import Segment

from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import Row, span
from ketch.text import printable

T = TypeVar("T")


class Overlay(Generic[T]):
    """`closed` gives what was chosen, or None."""

    # It came up by itself, and not because of a key.
    interrupts = False
    # Keys still go to what the person was typing in.
    is_held_back = False
    # It leaves no room for the end of the transcript.
    fills_window = False

    def __init__(self) -> None:
        self.closed: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()

    def close(self, result: T | None = None) -> None:
        if not self.closed.done():
            self.closed.set_result(result)

    def draw(self, _width: int, _height: int, _palette: Palette) -> list[Row]:
        """At most `height` rows."""
        return []

    def press(self, key: str, action: str | None) -> None:
        """`action` is what the key is bound to in the dialog context."""

    def paste(self, text: str) -> None:
        """Ignored, unless there is a field."""

    def scroll(self, count: int) -> None:
        """Ignored, unless there is a body."""


class Field:
    def __init__(self, hint: str = "", text: str = "", is_secret: bool = False) -> None:
        self.text = text
        self._cursor = len(text)
        self._hint = hint
        self._is_secret = is_secret

    def press(self, key: str) -> None:
        before, after = self.text[: self._cursor], self.text[self._cursor :]
        moves = {"left": self._cursor - 1, "right": self._cursor + 1, "home": 0, "ctrl+a": 0}
        moves |= dict.fromkeys(("end", "ctrl+e"), len(self.text))
        kept = {"backspace": before[:-1], "ctrl+u": "", "ctrl+w": re.sub(r"\S*\s*$", "", before)}
        if key in moves:
            self._cursor = max(0, min(moves[key], len(self.text)))
        elif key in kept:
            self.text, self._cursor = kept[key] + after, len(kept[key])
        elif key == "delete":
            self.text = before + after[1:]
        elif key == "space" or len(key) == 1:
            self.insert(" " if key == "space" else key)

    def insert(self, text: str) -> None:
        text = re.sub(r"[\n\t]", " ", printable(text.replace("\r", "\n")))
        self.text = self.text[: self._cursor] + text + self.text[self._cursor :]
        self._cursor += len(text)

    def draw(self, width: int, palette: Palette) -> list[Segment]:
        if not self.text:
            return [Segment(" ", palette.cursor), span(self._hint, palette.muted)]
        shown = "•" * len(self.text) if self._is_secret else self.text
        before = shown[max(0, self._cursor - width) : self._cursor]
        while len(before) > 1 and rows.width_of([Segment(before)]) > width - 2:
            before = before[1:]
        after = shown[self._cursor : self._cursor + width] + " "
        return [Segment(before), Segment(after[0], palette.cursor), Segment(after[1:])]


def heading(title: str, width: int, palette: Palette, tone: str = "primary") -> Row:
    style = getattr(palette, tone)
    label = rows.cropped([span(f" {title} ", style + palette.bold)], width - 3)
    rest = "─" * (width - 2 - rows.width_of(label))
    return Row([Segment("──", style), *label, Segment(rest, style)])


def footer(hints: str, width: int, palette: Palette) -> Row:
    return Row(rows.cropped([span(f"  {hints}", palette.muted)], width))


def window(count: int, chosen: int, room: int) -> range:
    """Which of a list's rows to show, so that the chosen one is among them."""
    start = max(0, min(chosen - room // 2, count - room))
    return range(start, min(count, start + max(room, 1)))


def listed(spans: list[Segment], is_chosen: bool, width: int, palette: Palette) -> Row:
    marked = [Segment("› " if is_chosen else "  ", palette.primary), *spans]
    line = rows.padded(marked, width)
    return Row(list(Segment.apply_style(line, palette.chosen)) if is_chosen else line)
