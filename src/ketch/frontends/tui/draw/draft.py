"""The prompt's text. Only the lines around the cursor are laid out."""

from bisect import bisect_right
from itertools import groupby, pairwise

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
    drawn: list[Row] = []
    cursor_row = cursor_cell = 0
    for line in draft.text[start:end].split("\n"):
        pieces = [*map(draft.shown, line), " "]  # with room for the cursor
        text = "".join(pieces)
        cuts = _breaks(text, width - 1)
        column = draft.cursor - start
        if 0 <= column <= len(line):
            at = len("".join(pieces[:column]))
            below = bisect_right(cuts, at)
            row_start = cuts[below - 1] if below else 0
            cursor_row, cursor_cell = len(drawn) + below, cell_len(text[row_start:at])
        spans = _styled(draft, pieces, start, palette, has_cursor)
        drawn += [Row(each) for each in rows.cut_at(spans, cuts)]
        start += len(line) + 1
    top = max(0, min(cursor_row - height // 2, len(drawn) - height))
    return DrawnDraft(drawn[top : top + height], cursor_row - top, cursor_cell)


def _breaks(text: str, width: int) -> list[int]:
    """One space may hang past the edge. More of them wrap, or the cursor would be lost there."""
    cuts = []
    for start, end in pairwise([0, *rows.breaks(text, width), len(text)]):
        cuts.append(start)
        while cell_len(text[start:end]) > width + 1:
            start += max(1, rows.offset_at(text[start:end], width + 1))
            cuts.append(start)
    return cuts[1:]


def _styled(
    draft: Draft, pieces: list[str], start: int, palette: Palette, has_cursor: bool
) -> list[Segment]:
    """The pieces show the draft's characters from `start` on, one each."""
    selected, cursor = range(*(draft.vim.selection or (0, 0))), draft.cursor

    def look(offset: int) -> tuple[bool, bool]:
        return draft.is_folded(offset), has_cursor and (offset in selected or offset == cursor)

    spans = []
    for (is_folded, is_marked), run in groupby(range(start, start + len(pieces)), look):
        style = palette.accent if is_folded else None
        text = "".join(pieces[offset - start] for offset in run)
        spans.append(Segment(text, palette.cursor + style if is_marked else style))
    return spans


def _window(text: str, cursor: int, lines: int) -> tuple[int, int]:
    start = end = cursor
    for _ in range(lines + 1):
        start = max(text.rfind("\n", 0, start), 0)
        found = text.find("\n", end + 1)
        end = len(text) if found < 0 else found
    floor = max(0, (cursor // _REACH - 1) * _REACH)
    return max(start, floor), min(max(end, cursor), floor + 3 * _REACH)
