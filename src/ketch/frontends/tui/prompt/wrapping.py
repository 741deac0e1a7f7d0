"""Up and Down move by the rows that the person sees, and not by whole lines."""

from bisect import bisect_right
from itertools import accumulate

from rich.cells import cell_len

from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.prompt.draft import Draft

# In a longer line, a row is taken to be as many characters as the prompt is wide.
_LONGEST_LAID_OUT = 3000


def row_beside(draft: Draft, direction: int) -> int | None:
    """The offset above (-1) or below (1) the cursor. None in the first or the last row."""
    row = _row_at(draft, draft.cursor)
    beside = row.start - 1 if direction < 0 else row.stop
    if not 0 <= beside <= len(draft.text):
        return None
    column = sum(_cells(draft, offset) for offset in range(row.start, draft.cursor))
    target = _row_at(draft, beside)
    for offset in target:
        column -= _cells(draft, offset)
        if column < 0:
            return offset
    return target[-1]


def _cells(draft: Draft, offset: int) -> int:
    return cell_len(draft.shown(draft.text[offset : offset + 1] or " "))


def _row_at(draft: Draft, offset: int) -> range:
    """The places for the cursor in that row. A line has one more after its last character."""
    start = draft.text.rfind("\n", 0, offset) + 1
    line = draft.text[start:].partition("\n")[0]
    width = max(1, draft.width - 1)
    if len(line) > _LONGEST_LAID_OUT:
        cuts = list(range(width, len(line), width))
    else:
        pieces = [*map(draft.shown, line), " "]
        ends = list(accumulate(map(len, pieces)))
        cuts = [bisect_right(ends, cut) for cut in rows.breaks("".join(pieces), width)]
    edges = [0, *cuts, len(line) + 1]
    number = bisect_right(edges, offset - start)
    return range(start + edges[number - 1], start + edges[number])
