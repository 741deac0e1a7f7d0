"""One stay in insert mode: what was typed is kept, for a count and for `.` to type again."""

from enum import Enum

from ketch.frontends.tui.vim import lines
from ketch.frontends.tui.vim.buffer import Buffer
from ketch.frontends.tui.vim.limits import MAX_REPLAYED_STROKES, allowed_copies


class Erase(Enum):
    BACKSPACE = "backspace"
    DELETE = "delete"


Stroke = str | Erase

ENTRIES = ("i", "a", "I", "A", "o", "O")


class Insertion:
    def __init__(self, buffer: Buffer, count: int = 1, opens_lines: bool = False) -> None:
        self.strokes: list[Stroke] = []
        self._buffer = buffer
        self._count = count
        self._opens_lines = opens_lines

    def type(self, stroke: Stroke) -> None:
        # Vim remembers a Delete that had nothing to erase, but not such a Backspace.
        if stroke is Erase.BACKSPACE and self._buffer.cursor == 0:
            return
        self._apply(stroke)
        previous = self.strokes[-1] if self.strokes else None
        if isinstance(stroke, str) and isinstance(previous, str):
            self.strokes[-1] = previous + stroke
        else:
            self.strokes.append(stroke)

    def finish(self) -> None:
        self._repeat()
        buffer = self._buffer
        at_start = lines.at_start(buffer.text, buffer.cursor)
        buffer.move(buffer.cursor if at_start else buffer.cursor - 1)

    def _repeat(self) -> None:
        strokes: list[Stroke] = ["\n", *self.strokes] if self._opens_lines else self.strokes
        if self._count == 1 or not strokes:
            return
        texts = [stroke for stroke in strokes if isinstance(stroke, str)]
        typed = "".join(texts)
        repeats = allowed_copies(self._count, len(typed)) - 1
        if len(texts) == len(strokes):
            self._apply(typed * repeats)
            return
        for stroke in strokes * min(repeats, MAX_REPLAYED_STROKES // len(strokes)):
            self._apply(stroke)

    def _apply(self, stroke: Stroke) -> None:
        buffer = self._buffer
        start = end = buffer.cursor
        if stroke is Erase.BACKSPACE:
            start = lines.before(buffer.text, start)
        elif stroke is Erase.DELETE:
            end = lines.after(buffer.text, end)
        added = stroke if isinstance(stroke, str) else ""
        buffer.edit(start, end, added)
        buffer.move(start + len(added))


def enter(buffer: Buffer, key: str, count: int) -> Insertion:
    """Go to where one of the `ENTRIES` starts typing."""
    text, cursor = buffer.text, buffer.cursor
    if key == "a" and not lines.at_end(text, cursor):
        cursor = lines.after(text, cursor)
    elif key == "I":
        cursor = lines.indent_end(text, cursor)
    elif key in ("A", "o"):
        cursor = lines.end(text, cursor)
    elif key == "O":
        cursor = lines.start(text, cursor)
    opens_lines = key in ("o", "O")
    if opens_lines:
        buffer.edit(cursor, cursor, "\n")
    buffer.move(cursor + 1 if key == "o" else cursor)
    return Insertion(buffer, count, opens_lines)


def travel(buffer: Buffer, key: str) -> bool:
    """Follow an arrow, Home or End while inserting. False if an arrow has nowhere to go."""
    text, cursor = buffer.text, buffer.cursor
    start, end = lines.start(text, cursor), lines.end(text, cursor)
    if key == "home":
        buffer.move(start)
    elif key == "end":
        buffer.move(end, lines.PAST_ANY_COLUMN)
    elif key == "left" and cursor > start:
        buffer.move(lines.before(text, cursor))
    elif key == "right" and cursor < end:
        buffer.move(lines.after(text, cursor))
    elif (key == "up" and start > 0) or (key == "down" and end < len(text)):
        column = buffer.aimed_column(inserting=True)
        line_start = lines.start(text, start - 1) if key == "up" else end + 1
        buffer.move(lines.at_column(text, line_start, column), column)
    else:
        return False
    return True
