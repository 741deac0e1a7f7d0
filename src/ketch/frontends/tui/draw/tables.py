"""Tables that fit: columns wrap, and in a narrow window each row becomes a record."""

from collections.abc import Sequence

from rich.segment import Segment

from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import BLANK, Row, Spans

_GAP = 3
_NARROWEST_COLUMN = 10


def draw(
    table: Sequence[Sequence[Spans]], to_right: Sequence[bool], width: int, palette: Palette
) -> list[Row]:
    """The first row is the heading."""
    wanted = [max(1, *map(rows.width_of, column)) for column in zip(*table, strict=True)]
    room = width - _GAP * (len(wanted) - 1)
    if sum(min(each, _NARROWEST_COLUMN) for each in wanted) > room:
        return _records(table, width)
    widths = _shared_out(wanted, room)
    drawn = [_row(cells, widths, to_right) for cells in table]
    rule = Row([Segment((" " * _GAP).join("─" * each for each in widths), palette.faint)])
    heading, *body = drawn
    # Where cells wrap, blank rows tell one row of the table from the next.
    is_spaced = any(len(each) > 1 for each in body)
    result = [*heading, rule]
    for number, each in enumerate(body):
        result += [BLANK, *each] if is_spaced and number else each
    return result


def _shared_out(wanted: list[int], room: int) -> list[int]:
    """Narrow columns get all that they want, and the wide ones share the rest."""
    widths = list(wanted)
    by_width = sorted(range(len(wanted)), key=wanted.__getitem__)
    for done, column in enumerate(by_width):
        widths[column] = max(1, min(wanted[column], room // (len(wanted) - done)))
        room -= widths[column]
    return widths


def _row(cells: Sequence[Spans], widths: list[int], to_right: Sequence[bool]) -> list[Row]:
    wrapped = [rows.wrap(cell, width) for cell, width in zip(cells, widths, strict=True)]
    drawn = []
    for line in range(max(map(len, wrapped))):
        spans: list[Segment] = []
        for cell, width, is_right in zip(wrapped, widths, to_right, strict=True):
            own = list(cell[line].spans) if line < len(cell) else []
            before = Segment(" " * (width - rows.width_of(own)) if is_right else "")
            spans += [*Segment.adjust_line_length([before, *own], width), Segment(" " * _GAP)]
        drawn.append(Row(spans[:-1]))
    return drawn


def _records(table: Sequence[Sequence[Spans]], width: int) -> list[Row]:
    if len(table) == 1:
        return [row for heading in table[0] for row in rows.wrap(heading, width)]
    drawn = []
    for cells in table[1:]:
        for heading, cell in zip(table[0], cells, strict=True):
            drawn += rows.wrap([*heading, Segment(": "), *cell], width)
        drawn.append(BLANK)
    return drawn[:-1]
