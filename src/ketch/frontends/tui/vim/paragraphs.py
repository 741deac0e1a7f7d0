"""Paragraphs, for `{` and `}` and for the `ip` and `ap` objects."""

import re
from bisect import bisect_right
from itertools import groupby

from ketch.frontends.tui.vim import lines
from ketch.frontends.tui.vim.regions import Reach, Selection

_EMPTY_LINE_AFTER_TEXT = re.compile(r"[^\n]\n(?=\n|\Z)")


def boundary(text: str, cursor: int, count: int, forward: bool) -> Reach:
    """The `count`th empty line beyond some text. The edge of the text counts as the last one."""
    if forward:
        found = _EMPTY_LINE_AFTER_TEXT.finditer(text, lines.start(text, cursor))
        stops = [stop.end() for stop in found]
    else:
        above = text[: lines.end(text, cursor)]
        stops = [len(above) - stop.end() for stop in _EMPTY_LINE_AFTER_TEXT.finditer(above[::-1])]
    stops.append(len(text) if forward else 0)
    if count > len(stops):
        return Reach(cursor, failed=True)
    target = stops[count - 1]
    if forward and target == len(text) and not lines.at_start(text, target):
        return Reach(lines.before(text, target), "inclusive")
    return Reach(target)


class _Blocks:
    """The text as alternating blocks of blank lines and of other lines."""

    def __init__(self, text: str) -> None:
        self.blank: list[bool] = []
        self.first_lines = [0]
        for blank, block in groupby(not line.strip(lines.BLANKS) for line in text.split("\n")):
            self.blank.append(blank)
            self.first_lines.append(self.first_lines[-1] + len(list(block)))
        self.last = len(self.blank) - 1

    def holding(self, line: int) -> int:
        return bisect_right(self.first_lines, line) - 1

    def last_line(self, block: int) -> int:
        return self.first_lines[block + 1] - 1


def paragraph_object(
    text: str, cursor: int, selection: Selection | None, count: int, around: bool
) -> Reach:
    blocks = _Blocks(text)
    line = lines.number(text, cursor)
    anchor_line = lines.number(text, selection.anchor) if selection else line
    if selection is not None and anchor_line != line:
        return _grown(text, blocks, line, selection, count, around, forward=anchor_line < line)
    first = blocks.holding(line)
    last = first + count * (2 if around else 1) - 1
    if around and not blocks.blank[first] and last == blocks.last + 1:
        # No blank lines follow, so those before are taken instead.
        first, last = max(first - 1, 0), blocks.last
    if last > blocks.last:
        return Reach(cursor, failed=True)
    anchor = lines.start_of_number(text, blocks.first_lines[first])
    if selection is not None and blocks.first_lines[first] == line:
        if selection.linewise:
            return _grown(text, blocks, line, selection, count, around, forward=True)
        anchor = selection.anchor
    return Reach(lines.start_of_number(text, blocks.last_line(last)), "lines", anchor=anchor)


def _grown(
    text: str,
    blocks: _Blocks,
    line: int,
    selection: Selection,
    count: int,
    around: bool,
    forward: bool,
) -> Reach:
    step, edge = (1, blocks.last_line(blocks.last)) if forward else (-1, 0)
    done = 0
    while done < count and line != edge:
        block = blocks.holding(line + step)
        if around:
            block = min(max(block + step, 0), blocks.last)
        line = blocks.last_line(block) if forward else blocks.first_lines[block]
        done += 1
    cursor = lines.start_of_number(text, line)
    return Reach(cursor, "lines" if selection.linewise else "inclusive", failed=done < count)
