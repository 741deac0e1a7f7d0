"""What `.` remembers of the last change."""

import msgspec

from ketch.frontends.tui.vim import lines
from ketch.frontends.tui.vim.buffer import Buffer
from ketch.frontends.tui.vim.grammar import Command
from ketch.frontends.tui.vim.insertion import Insertion
from ketch.frontends.tui.vim.limits import MAX_COUNT
from ketch.frontends.tui.vim.regions import Selection


class Shape(msgspec.Struct, frozen=True):
    """The size of a selection, so that as much can be selected somewhere else."""

    linewise: bool
    lines_below: int
    column: int
    """The last screen column: from the first character within one line, else from the margin."""

    @classmethod
    def of(cls, buffer: Buffer, selection: Selection) -> "Shape":
        first, last = sorted((selection.anchor, buffer.cursor))
        lines_below = buffer.text.count("\n", first, last)
        if buffer.column == lines.PAST_ANY_COLUMN:
            return cls(selection.linewise, lines_below, lines.PAST_ANY_COLUMN)
        margin = 0 if lines_below else lines.column(buffer.text, first)
        return cls(selection.linewise, lines_below, lines.last_column(buffer.text, last) - margin)

    def far_end(self, buffer: Buffer) -> int:
        text = buffer.text
        start = lines.start_of_number(text, lines.number(text, buffer.cursor) + self.lines_below)
        if self.linewise:
            return max(start, buffer.cursor)
        margin = 0 if self.lines_below else lines.cursor_column(text, buffer.cursor)
        return lines.at_column(text, start, margin + self.column)


class Change(msgspec.Struct, frozen=True):
    command: Command
    shape: Shape | None = None
    insertion: Insertion | None = None

    def again(self, typed: Command) -> Command:
        """The command to run for a `.`, which may bring its own count and register."""
        register = self.command.register or typed.register
        if "1" <= self.command.register < "9":
            # So that `"1p..` walks through the recent deletes.
            register = str(int(register) + 1)
        count = typed.typed_count or self.command.typed_count
        if typed.register and typed.typed_count:
            # After a register, Vim applies the count both to `.` and to what it replays.
            count = min(typed.count * typed.count, MAX_COUNT)
        return msgspec.structs.replace(self.command, register=register, typed_count=count)
