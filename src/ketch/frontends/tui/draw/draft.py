"""The prompt's text. Only the lines around the cursor are laid out."""

from bisect import bisect_right

import msgspec
from rich.cells import cell_len
from rich.segment import Segment

from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import Row
from ketch.frontends.tui.prompt.draft import Draft

# Of a longer line, only the part around the cursor is laid out. It moves in whole steps.
_REACH = 3000


class DrawnDraft(msgspec.Struct, frozen=True):
    rows: list[Row]
    cursor_row: int
    cursor_cell: int


def draw(draft: Draft, width: int, height: int, palette: Palette, has_cursor: bool) -> DrawnDraft:
    start, end = _window(draft.text, draft.cursor, height)
    shown = [draft.shown(character) for character in draft.text[start:end]]
    selection = draft.vim.selection or (0, 0)
    drawn: list[Row] = []
    cursor_row = cursor_cell = line_start = 0
    for line in "".join("\n" if each == "\n" else "." for each in shown).split("\n"):
        pieces = [*shown[line_start : line_start + len(line)], " "]  # room for the cursor
        spans = []
        for offset, piece in enumerate(pieces, start + line_start):
            style = palette.accent if draft.is_folded(offset) else None
            is_marked = selection[0] <= offset < selection[1] or offset == draft.cursor
            spans.append(
                Segment(piece, palette.cursor + style if is_marked and has_cursor else style)
            )
        text = "".join(pieces)
        cuts = rows.breaks(text, width - 1)
        if 0 <= (column := draft.cursor - start - line_start) <= len(line):
            at = len("".join(pieces[:column]))
            below = bisect_right(cuts, at)
            cursor_row, cursor_cell = len(drawn) + below, cell_len(text[[0, *cuts][below] : at])
        drawn += [Row(each) for each in rows.cut_at(list(Segment.simplify(spans)), cuts)]
        line_start += len(line) + 1
    top = max(0, min(cursor_row - height // 2, len(drawn) - height))
    return DrawnDraft(drawn[top : top + height], cursor_row - top, cursor_cell)


def _window(text: str, cursor: int, lines: int) -> tuple[int, int]:
    start = end = cursor
    for _ in range(lines + 1):
        start = max(text.rfind("\n", 0, start), 0)
        found = text.find("\n", end + (end > cursor))
        end = len(text) if found < 0 else found
    floor = max(0, (cursor // _REACH - 1) * _REACH)
    return max(start, floor), min(max(end, cursor), floor + 3 * _REACH)
