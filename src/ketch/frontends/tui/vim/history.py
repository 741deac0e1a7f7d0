"""Undo and redo. A step keeps only the stretch of text that it changed."""

from collections import deque

import msgspec

from ketch.frontends.tui.vim.limits import MAX_UNDO_CHARACTERS, MAX_UNDO_STEPS


class Place(msgspec.Struct, frozen=True):
    """A position that keeps its meaning while the text around it changes."""

    line: int
    byte: int
    """Counted in UTF-8, as Vim does. It shows when the line has changed in between."""


class Step(msgspec.Struct):
    """Puts `middle` between the first `head` and the last `tail` characters of a text."""

    head: int
    tail: int
    middle: str
    place: Place
    lineless: bool

    def swap(self, text: str) -> str:
        """Apply the step, and turn it into its own inverse."""
        end = len(text) - self.tail
        restored = text[: self.head] + self.middle + text[end:]
        self.middle = text[self.head : end]
        return restored

    def cover(self, text: str, start: int, end: int) -> None:
        """Widen the step over a stretch of the text that is about to change."""
        covered_end = len(text) - self.tail
        self.middle = text[start : self.head] + self.middle + text[covered_end:end]
        self.head = min(self.head, start)
        self.tail = min(self.tail, len(text) - end)


class History:
    def __init__(self) -> None:
        self.open_step: Step | None = None
        self._done: deque[Step] = deque(maxlen=MAX_UNDO_STEPS)
        self._undone: list[Step] = []

    def close_step(self) -> None:
        if self.open_step is None:
            return
        self._done.append(self.open_step)
        self.open_step = None
        self._undone.clear()
        size = sum(len(step.middle) for step in self._done)
        while size > MAX_UNDO_CHARACTERS and len(self._done) > 1:
            size -= len(self._done.popleft().middle)

    def back(self) -> Step | None:
        if not self._done:
            return None
        self._undone.append(self._done.pop())
        return self._undone[-1]

    def forward(self) -> Step | None:
        if not self._undone:
            return None
        self._done.append(self._undone.pop())
        return self._done[-1]
