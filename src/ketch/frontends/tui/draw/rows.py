"""Rows of styled text. Text is never parsed for markup, and control characters never get in."""

import re
from collections.abc import Iterable, Sequence

import msgspec
from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style

from ketch.text import printable

TAB_WIDTH = 4
_WORD = re.compile(r"\s*\S+\s*|\s+")
Spans = Sequence[Segment]


class Row(msgspec.Struct, frozen=True):
    spans: Spans = ()
    # The style of the rest of the line.
    fill: Style | None = None
    # For copying: the cells of decoration at its start, and whether it goes on from the row above.
    gutter: int = 0
    is_wrapped: bool = False

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


BLANK = Row()


def span(text: str, style: Style | None = None) -> Segment:
    """For text of one line."""
    return Segment(clean(text).replace("\n", " "), style)


def clean(text: str) -> str:
    return printable(text).expandtabs(TAB_WIDTH)


def width_of(spans: Spans) -> int:
    return sum(cell_len(each.text) for each in spans)


def breaks(text: str, width: int) -> list[int]:
    """Where to cut one line so that it fits. Spaces stay at the end of the row before."""
    width = max(width, 2)
    measure = len if text.isascii() else cell_len
    if measure(text) <= width:
        return []
    cuts, used = [], 0
    for word in _WORD.finditer(text):
        bare = word[0].rstrip()
        size = measure(bare)
        if used + size <= width:
            used += measure(word[0])
        elif size <= width and size == len(bare):
            cuts.append(word.start())
            used = measure(word[0])
        else:  # too long for any row, or in a script that has no spaces
            pieces = _chopped(bare, width - used, width)
            at = word.start()
            for piece in pieces[:-1]:
                at += len(piece)
                cuts.append(at)
            used = measure(text[at : word.end()])
    return [cut for cut in cuts if cut]


def _chopped(word: str, room: int, width: int) -> list[str]:
    if word.isascii():
        first = max(room, 0)
        return [word[:first], *(word[at : at + width] for at in range(first, len(word), width))]
    head = chop_cells(word[: 8 * width], room)[0] if room >= 2 else ""
    return [head, *chop_cells(word[len(head) :], width)]


def cut_at(spans: Spans, offsets: Iterable[int]) -> list[list[Segment]]:
    """The spans in pieces, cut at rising character offsets."""
    pieces: list[list[Segment]] = [[]]
    waiting = list(offsets)[::-1]
    start = 0
    for text, style, _ in spans:
        taken = 0
        while waiting and waiting[-1] <= start + len(text):
            end = waiting.pop() - start
            pieces[-1].append(Segment(text[taken:end], style))
            pieces.append([])
            taken = end
        pieces[-1].append(Segment(text[taken:], style))
        start += len(text)
    return pieces + [[] for _ in waiting]


def wrap(spans: Spans, width: int, fill: Style | None = None) -> list[Row]:
    """The spans must be clean. They may hold line breaks."""
    rows = []
    for line in _lines(spans):
        pieces = cut_at(line, breaks("".join(each.text for each in line), width))
        rows += [Row(piece, fill, is_wrapped=at > 0) for at, piece in enumerate(pieces)]
    return rows


def paragraph(text: str, width: int, style: Style | None = None) -> list[Row]:
    return wrap([Segment(clean(text), style)], width)


def indented(
    rows: Sequence[Row], first: Segment, rest: Segment | None = None, is_copied: bool = False
) -> list[Row]:
    cells = cell_len(first.text)
    others = rest or Segment(" " * cells, first.style)
    result = []
    for at, row in enumerate(rows):
        is_hidden = not is_copied or row.is_wrapped or row.gutter > 0
        spans = [others if at else first, *row.spans]
        result.append(Row(spans, row.fill, row.gutter + cells * is_hidden, row.is_wrapped))
    return result


def cropped(spans: Spans, width: int) -> Spans:
    if width_of(spans) <= width:
        return spans
    kept = Segment.adjust_line_length(list(spans), max(width - 1, 0), pad=False)
    return [*kept, Segment("…", kept[-1].style if kept else None)]


def padded(spans: Spans, width: int) -> list[Segment]:
    return Segment.adjust_line_length(list(cropped(spans, width)), max(width, 0))


def spread(left: Spans, right: Spans, width: int) -> Row:
    """The right side goes if there is too little room."""
    room = width - width_of(right) - 1
    return Row([*padded(left, room), span(" "), *right] if room >= 12 else cropped(left, width))


def restyled(row: Row, start: int, end: int, style: Style) -> Row:
    """With a style laid over some of its characters."""
    before, inside, after = cut_at(row.spans, [start, max(start, end)])
    marked = [Segment(text, own + style if own else style) for text, own, _ in inside]
    return msgspec.structs.replace(row, spans=[*before, *marked, *after])


def offset_at(text: str, cells: int) -> int:
    """The offset of the character that is in this column."""
    used = 0
    for offset, character in enumerate(text):
        used += cell_len(character)
        if used > cells:
            return offset
    return len(text)


def _lines(spans: Spans) -> list[list[Segment]]:
    lines: list[list[Segment]] = [[]]
    for text, style, _ in spans:
        first, *more = text.split("\n")
        lines[-1].append(Segment(first, style))
        lines += [[Segment(each, style)] for each in more]
    return lines
