"""Where a motion or a text object leads, and the text an operator then acts on."""

from typing import Literal

import msgspec

from ketch.frontends.tui.vim import lines

Extent = Literal["exclusive", "inclusive", "lines"]


class Reach(msgspec.Struct, frozen=True):
    """The outcome of a motion or a text object."""

    cursor: int
    extent: Extent = "exclusive"
    anchor: int | None = None
    """The other end, when that is not where the cursor or the selection began."""
    failed: bool = False
    """A failure cancels the operator, but may still have moved the cursor part of the way."""
    column: int | None = None
    """The screen column that `j` and `k` aim for from here, if not the cursor's own."""
    takes_line_break: bool = False


class Selection(msgspec.Struct, frozen=True):
    anchor: int
    linewise: bool = False


class Span(msgspec.Struct, frozen=True):
    """The text from `start` to before `end`. Whole lines leave out their last line break."""

    start: int
    end: int
    cursor: int
    """Where the cursor stands while the operator works, and so where undo returns it."""
    linewise: bool = False
    void: bool = False
    """The motion went nowhere, so there is nothing to put in a register."""


def whole_lines(text: str, first: int, last: int) -> Span:
    return Span(lines.start(text, first), lines.end(text, last), first, linewise=True)


def moved_over(text: str, origin: int, reach: Reach) -> Span:
    anchor = origin if reach.anchor is None else reach.anchor
    first, last = sorted((anchor, reach.cursor))
    if reach.extent == "lines":
        return whole_lines(text, first, last)
    if reach.extent == "inclusive":
        end = last if lines.at_end(text, last) else lines.after(text, last)
        return Span(first, end, first)
    if first < last and lines.at_start(text, last) and not reach.takes_line_break:
        # Stopping at the start of a line means the end of the one above (`:help exclusive`).
        if first <= lines.indent_end(text, first):
            return whole_lines(text, first, last - 1)
        return Span(first, last - 1, first)
    return Span(first, last, first, void=first == last)


def selected(text: str, selection: Selection, cursor: int) -> Span:
    if selection.linewise:
        first, last = sorted((lines.start(text, selection.anchor), cursor))
        return whole_lines(text, first, last)
    first, last = sorted((selection.anchor, cursor))
    return Span(first, lines.after(text, last), first, void=first == len(text))


def widened_for_delete(text: str, span: Span) -> Span:
    """A delete across lines that would leave only blanks takes the lines (`:help d-special`)."""
    if span.linewise or "\n" not in text[span.start : span.end]:
        return span
    blank_before = span.start <= lines.indent_end(text, span.start)
    blank_after = lines.at_end(text, lines.skip_blanks(text, span.end))
    return whole_lines(text, span.start, span.end) if blank_before and blank_after else span
