"""Quoted strings within a line, for objects such as `i"` and `a'`."""

from ketch.frontends.tui.vim import lines
from ketch.frontends.tui.vim.brackets import is_escaped
from ketch.frontends.tui.vim.regions import Reach, Selection

QUOTES = ('"', "'", "`")

Pair = tuple[int, int]


class _Strings:
    """The quotes of one kind in the line that holds an offset."""

    def __init__(self, text: str, offset: int, quote: str) -> None:
        self.text = text
        self.quote = quote
        self.start = lines.start(text, offset)
        self.end = lines.end(text, offset)

    def is_quote(self, offset: int) -> bool:
        return self.start <= offset < self.end and self.text[offset] == self.quote

    def following(self, offset: int) -> int | None:
        found = self.text.find(self.quote, offset, self.end)
        return None if found < 0 else found

    def preceding(self, offset: int) -> int | None:
        found = self.text.rfind(self.quote, self.start, offset)
        return None if found < 0 else found

    def opening_before(self, offset: int) -> int | None:
        found = self.preceding(offset)
        while found is not None and is_escaped(self.text, found):
            found = self.preceding(found)
        if found is None and self.is_quote(self.start):
            return self.start
        return found

    def opened_at(self, opening: int | None) -> Pair | None:
        if opening is None:
            return None
        closing = self.following(opening + 1)
        while closing is not None and is_escaped(self.text, closing):
            closing = self.following(closing + 1)
        return None if closing is None else (opening, closing)

    def holding(self, offset: int | None) -> Pair | None:
        """Count from the line's start, as a quote alone does not say if it opens or closes."""
        if offset is None:
            return None
        pair = self.opened_at(self.following(self.start))
        while pair is not None and pair[1] < offset:
            pair = self.opened_at(self.following(pair[1] + 1))
        return pair if pair is not None and pair[0] <= offset else None

    def near(self, cursor: int) -> Pair | None:
        if self.is_quote(cursor):
            return self.holding(cursor)
        opening = self.opening_before(cursor)
        return self.opened_at(self.following(self.start) if opening is None else opening)

    def ahead_of(self, cursor: int) -> Pair | None:
        if not self.is_quote(cursor):
            return self.holding(self.following(cursor))
        quote = self.following(cursor + 1)
        return None if quote is None else self.opened_at(quote) or (cursor, quote)

    def behind(self, cursor: int) -> Pair | None:
        quote = self.preceding(cursor)
        if not self.is_quote(cursor):
            return self.holding(quote)
        if quote is None:
            return (cursor, cursor) if cursor == self.start else None
        opening = self.opening_before(quote)
        return (quote, cursor) if opening is None else (opening, quote)

    def bounds(self, pair: Pair, around: bool, with_quotes: bool) -> Pair:
        """The start and exclusive end. Around takes the blanks after, or else those before."""
        opening, closing = pair
        if not around:
            return (opening, closing + 1) if with_quotes else (opening + 1, closing)
        end = lines.skip_blanks(self.text, closing + 1)
        if end == closing + 1:
            opening = len(self.text[:opening].rstrip(lines.BLANKS))
        return opening, end


def quote_object(
    text: str, cursor: int, selection: Selection | None, count: int, around: bool, quote: str
) -> Reach:
    strings = _Strings(text, cursor, quote)
    if selection is not None and selection.anchor != cursor:
        reach = _grown(strings, selection.anchor, cursor, count, around)
        return reach or Reach(cursor, failed=True)
    pair = strings.near(cursor)
    if pair is None:
        return Reach(cursor, failed=True)
    start, end = strings.bounds(pair, around, with_quotes=count > 1)
    if selection is None:
        return Reach(end, anchor=start)
    return Reach(lines.before(text, end), "inclusive", anchor=start)


def _grown(strings: _Strings, anchor: int, cursor: int, count: int, around: bool) -> Reach | None:
    if not strings.start <= anchor <= strings.end:
        return None
    forward = anchor < cursor
    pair = strings.ahead_of(cursor) if forward else strings.behind(cursor)
    if pair is None:
        return None
    low, high = sorted((anchor, cursor))
    fills_string = strings.is_quote(low - 1) and strings.is_quote(high + 1)
    start, end = strings.bounds(pair, around, with_quotes=count > 1 or fills_string)
    last = lines.before(strings.text, end)
    holds_quote = strings.quote in strings.text[low : high + 1]
    # An anchor that already marks the edge of a string stays, so that strings add up.
    if forward:
        stays = holds_quote or (strings.is_quote(anchor - 1) and not fills_string)
        return Reach(last, "inclusive", anchor=anchor if stays else start)
    stays = not fills_string and (holds_quote or strings.is_quote(anchor + 1))
    return Reach(start, "inclusive", anchor=anchor if stays else last)
