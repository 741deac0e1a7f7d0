"""A capture of tmux as lines, with the little that their colours tell."""

import re
import unicodedata
from itertools import islice, pairwise

import msgspec

_STYLE = re.compile(r"\x1b\[([\d;:]*)m")
_LINK = re.compile(r"\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
_NEW_BLOCK = re.compile(r"\s*(?:[-*•▎│┌├└]|\d+\. )")
_GREYS = {0, 7, 8, 15, 16, 59, 102, 145, 188, *range(232, 256)}
_BASIC_GREYS = (30, 37, 90, 97)
# After 38, 48 or 58: how many numbers follow the one that says how the colour is written.
_COLOUR_LENGTHS = {5: 1, 2: 3}


class Line(msgspec.Struct, frozen=True):
    text: str
    # It begins in grey, as Claude Code's own remarks do. A reply's code has a hue.
    is_grey: bool = False
    # Without what is faint or under the cursor, as a placeholder is.
    solid_text: str = ""


class _Pen(msgspec.Struct):
    is_grey: bool = False
    is_faint: bool = False
    is_inverse: bool = False

    def take(self, parameters: str) -> None:
        numbers = iter(int(each.partition(":")[0][:9] or 0) for each in parameters.split(";"))
        for number in numbers:
            if number in (38, 48, 58) and ":" not in parameters:
                colour = list(islice(numbers, _COLOUR_LENGTHS.get(next(numbers, 0), 0)))
                if number == 38:
                    self.is_grey = _is_grey(colour)
            elif number == 0 or 30 <= number <= 39 or 90 <= number <= 97:
                self.is_grey = number in _BASIC_GREYS
            if number in (0, 2, 22):
                self.is_faint = number == 2
            if number in (0, 7, 27):
                self.is_inverse = number == 7


def _is_grey(colour: list[int]) -> bool:
    """It is a place in the palette, or red, green and blue."""
    return colour[0] in _GREYS if len(colour) == 1 else len(set(colour)) == 1


def parse(captured: str) -> list[Line]:
    pen = _Pen()  # a style holds from one line to the next
    rows = _LINK.sub("", captured).replace("\xa0", " ").split("\n")
    lines = [_line(row, pen) for row in rows]
    while lines and not lines[-1].text:
        lines.pop()
    return lines


def _line(row: str, pen: _Pen) -> Line:
    text, solid_text, is_grey = "", "", False
    for at, piece in enumerate(_STYLE.split(row)):
        if at % 2:
            pen.take(piece)
            continue
        if piece.strip() and not text.strip():
            is_grey = pen.is_grey or pen.is_faint
        text += piece
        if not (pen.is_faint or pen.is_inverse):
            solid_text += piece
    return Line(text.rstrip(), is_grey, solid_text.rstrip())


def unwrapped(rows: list[str], width: int) -> str:
    """A row goes on in the next if that one's first word would not have fitted."""
    text = rows[0] if rows else ""
    for above, row in pairwise(rows):
        words = row.split()
        is_wrapped = above and words and _cells(f"{above} {words[0]}") > width
        if not is_wrapped or _NEW_BLOCK.match(row):
            text += f"\n{row}"
        elif _cells(above) >= width and _cells(above.split()[-1] + words[0]) > width:
            text += row.lstrip()  # one word, too long for any row
        else:
            text += f" {row.lstrip()}"
    return text.strip("\n")


def _cells(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)
