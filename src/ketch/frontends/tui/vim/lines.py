"""Lines, characters and screen columns of a text, addressed by offset.

A line's end is the offset of its line break, or the length of the text for the last line.
A character is a code point together with the combining marks that follow it.
"""

import re
import unicodedata
from functools import lru_cache

BLANKS = " \t"
TAB_STOP = 8
PAST_ANY_COLUMN = 1 << 40

_BLANK_RUN = re.compile(r"[ \t]*")


@lru_cache(maxsize=8192)
def is_mark(point: str) -> bool:
    return unicodedata.category(point) in ("Mn", "Me")


def _inside_character(text: str, offset: int) -> bool:
    return 0 < offset < len(text) and is_mark(text[offset]) and text[offset - 1] != "\n"


def character_start(text: str, offset: int) -> int:
    while _inside_character(text, offset):
        offset -= 1
    return offset


def after(text: str, offset: int) -> int:
    offset = min(offset + 1, len(text))
    while _inside_character(text, offset):
        offset += 1
    return offset


def before(text: str, offset: int) -> int:
    return character_start(text, max(offset - 1, 0))


def start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def end(text: str, offset: int) -> int:
    found = text.find("\n", offset)
    return len(text) if found < 0 else found


def at_start(text: str, offset: int) -> bool:
    return offset == 0 or text[offset - 1] == "\n"


def at_end(text: str, offset: int) -> bool:
    return offset == len(text) or text[offset] == "\n"


def on_character(text: str, offset: int) -> int:
    """Step back from a line's end onto its last character, if it has one."""
    if at_end(text, offset) and not at_start(text, offset):
        return before(text, offset)
    return offset


def next_character(text: str, offset: int) -> int:
    """One step forward, over line breaks but not over empty lines."""
    offset = after(text, offset)
    if at_end(text, offset) and not at_start(text, offset):
        return after(text, offset)
    return offset


def previous_character(text: str, offset: int) -> int:
    """One step back, over line breaks but not over empty lines."""
    return on_character(text, before(text, offset))


def advance(text: str, offset: int, count: int) -> tuple[int, int]:
    """Go right by up to `count` characters in a line: the offset, and how many were passed."""
    limit = end(text, offset)
    passed = 0
    while passed < count and offset < limit:
        offset = after(text, offset)
        passed += 1
    return offset, passed


def skip_blanks(text: str, offset: int) -> int:
    blanks = _BLANK_RUN.match(text, offset)
    return blanks.end() if blanks else offset


def indent_end(text: str, offset: int) -> int:
    return skip_blanks(text, start(text, offset))


def first_nonblank(text: str, offset: int) -> int:
    return on_character(text, character_start(text, indent_end(text, offset)))


def number(text: str, offset: int) -> int:
    """The line that holds an offset, counted from zero."""
    return text.count("\n", 0, offset)


def last_number(text: str) -> int:
    return text.count("\n")


def start_of_number(text: str, line: int) -> int:
    """Where a line starts, or the nearest line that exists."""
    rest = text.split("\n", max(line, 0))[-1]
    return len(text) - len(rest)


@lru_cache(maxsize=8192)
def _cells(point: str) -> int:
    if is_mark(point):
        return 0
    return 2 if unicodedata.east_asian_width(point) in ("W", "F") else 1


def _column_after(point: str, current: int) -> int:
    if point == "\t":
        return current + TAB_STOP - current % TAB_STOP
    return current + _cells(point)


def column(text: str, offset: int) -> int:
    """The first screen column of the character at an offset."""
    current = 0
    for point in text[start(text, offset) : offset]:
        current = _column_after(point, current)
    return current


def last_column(text: str, offset: int) -> int:
    """The last screen column of the character at an offset."""
    first = column(text, offset)
    if at_end(text, offset):
        return first
    return _column_after(text[offset], first) - 1


def cursor_column(text: str, offset: int) -> int:
    """Where the block cursor shows, which on a tab is its far end."""
    return last_column(text, offset) if text.startswith("\t", offset) else column(text, offset)


def at_column(text: str, line_start: int, wanted: int) -> int:
    """The character that covers a screen column, or the end of a line too short for it."""
    limit = end(text, line_start)
    current = 0
    for offset in range(line_start, limit):
        current = _column_after(text[offset], current)
        if current > wanted:
            return offset
    return limit
