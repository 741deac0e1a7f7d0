"""Rows of styled text. Text is never parsed for markup, and control characters never get in."""

import re
from collections.abc import Iterable, Iterator, Sequence

import msgspec
from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style

from ketch.text import printable

TAB_WIDTH = 4
_LEAST_ROOM = 12
_WORD = re.compile(r"\s*\S+\s*|\s+")
# Chinese and Japanese have no spaces, so a row may end anywhere in them.
_UNSPACED = re.compile(r"[\u3001-\u30ff\u3400-\u9fff]")
# Some terminals obey these, and reorder or break the row.
_LAYOUT_CONTROLS = re.compile(r"[\u2028-\u202e\u2066-\u2069]")
_JOINER = "\u200d"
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
    return _LAYOUT_CONTROLS.sub("", printable(text)).expandtabs(TAB_WIDTH)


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
        elif size <= width and not _UNSPACED.search(bare):
            cuts.append(word.start())
            used = measure(word[0])
        else:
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
    head = word[: offset_at(word, room)]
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
    if room < _LEAST_ROOM:
        return Row(cropped(left, width))
    return Row([*padded(left, room), span(" "), *right])


def restyled(row: Row, start: int, end: int, style: Style) -> Row:
    """With a style laid over some of its characters."""
    before, inside, after = cut_at(row.spans, [start, max(start, end)])
    marked = [Segment(text, own + style if own else style) for text, own, _ in inside]
    return msgspec.structs.replace(row, spans=[*before, *marked, *after])


def offset_at(text: str, cells: int) -> int:
    """The offset of the character that is in this column."""
    used = 0
    for start, end in _graphemes(text):
        used += cell_len(text[start:end])
        if used > cells:
            return start
    return len(text)


def offset_after(text: str, offset: int) -> int:
    """The end of the character at this offset, with its marks and what is joined to it."""
    return next((end for _, end in _graphemes(text) if end > offset), len(text))


def _graphemes(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for at in range(1, len(text)):
        if text[at - 1] != _JOINER and cell_len(text[at]):
            yield start, at
            start = at
    if text:
        yield start, len(text)


def _lines(spans: Spans) -> list[list[Segment]]:
    lines: list[list[Segment]] = [[]]
    for text, style, _ in spans:
        first, *more = text.split("\n")
        lines[-1].append(Segment(first, style))
        lines += [[Segment(each, style)] for each in more]
    return lines
