"""The text and its cursor. Every change goes through here, so that it can be undone."""

from bisect import bisect_left

from ketch.frontends.tui.vim import lines
from ketch.frontends.tui.vim.history import History, Place, Step


class Buffer:
    def __init__(self, text: str = "", cursor: int = 0) -> None:
        self.text = text
        self.cursor = 0
        self.column: int | None = None
        """The screen column that `j` and `k` aim for, if not the cursor's own."""
        self.lineless = not text
        """Vim tells no lines from one empty line: only the second gives `dd` something to take."""
        self._history = History()
        self.move(cursor)

    def move(self, cursor: int, column: int | None = None) -> None:
        self.cursor = lines.character_start(self.text, min(max(cursor, 0), len(self.text)))
        self.column = column

    def rest_on_character(self) -> None:
        self.cursor = lines.on_character(self.text, self.cursor)

    def aimed_column(self, anchor: int | None = None, inserting: bool = False) -> int:
        if self.column is not None:
            return self.column
        starts_selection = anchor is not None and self.cursor <= anchor
        if starts_selection or inserting:
            return lines.column(self.text, self.cursor)
        return lines.cursor_column(self.text, self.cursor)

    def edit(self, start: int, end: int, replacement: str) -> None:
        """Replace a stretch of text. The caller then places the cursor."""
        self.begin_step(start).cover(self.text, start, end)
        self.text = self.text[:start] + replacement + self.text[end:]
        self.lineless = self.lineless and not replacement

    def rewrite(self, text: str) -> None:
        """Replace the whole text, recording only the part that differs."""
        if text == self.text:
            return
        head = _shared_prefix(self.text, text)
        tail = _shared_prefix(self.text[head:][::-1], text[head:][::-1])
        self.edit(head, len(self.text) - tail, text[head : len(text) - tail])

    def begin_step(self, offset: int, lines_below: int = 0) -> Step:
        """Open an undo step at the cursor, unless one is open. Some commands leave it empty."""
        if self._history.open_step is None:
            byte = len(_encoded(self.text[lines.start(self.text, self.cursor) : self.cursor]))
            place = Place(lines.number(self.text, self.cursor) + lines_below, byte)
            tail = len(self.text) - offset
            self._history.open_step = Step(offset, tail, "", place, self.lineless)
        return self._history.open_step

    def close_step(self) -> None:
        self._history.close_step()

    def undo(self, count: int) -> None:
        self._travel(count, backward=True)

    def redo(self, count: int) -> None:
        self._travel(count, backward=False)

    def _travel(self, count: int, backward: bool) -> None:
        place = None
        for _ in range(count):
            step = self._history.back() if backward else self._history.forward()
            if step is None:
                break
            self.text = step.swap(self.text)
            self.lineless, step.lineless = step.lineless, self.lineless
            place = step.place
        self.move(self.cursor if place is None else self._offset_of(place))

    def _offset_of(self, place: Place) -> int:
        start = lines.start_of_number(self.text, place.line)
        if place.line > lines.last_number(self.text):
            return lines.first_nonblank(self.text, start)
        line = _encoded(self.text[start : lines.end(self.text, start)])
        return start + len(line[: place.byte].decode(errors="ignore"))


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _shared_prefix(one: str, other: str) -> int:
    sizes = range(1, min(len(one), len(other)) + 1)
    return bisect_left(sizes, True, key=lambda size: one[:size] != other[:size])
