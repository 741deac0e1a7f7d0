"""Matching brackets, for `%` and for objects such as `i(` and `a{`."""

import re
from collections.abc import Iterator

from ketch.frontends.tui.vim import lines
from ketch.frontends.tui.vim.regions import Reach, Selection

_PAIR_OF = {"(": "()", ")": "()", "[": "[]", "]": "[]", "{": "{}", "}": "{}"}
OBJECT_PAIRS = {**_PAIR_OF, "b": "()", "B": "{}", "<": "<>", ">": "<>"}

_BRACKET = re.compile(r"[][(){}]")
_NOT_A_DELIMITER = re.compile(r"""\\.|(?<=')"(?=')""")
_LITERAL_AHEAD = re.compile(r"'(?:\\.|[\x00-\t\x0b-\x7f])'")
_LITERAL_BEHIND = re.compile(r"'(?:[\x00-\t\x0b-\x7f]|.\\)'")


def is_escaped(text: str, offset: int) -> bool:
    first = offset
    while first > 0 and text[first - 1] == "\\":
        first -= 1
    return (offset - first) % 2 == 1


def _has_closed_strings(text: str, offset: int) -> bool:
    line = text[lines.start(text, offset) : lines.end(text, offset)]
    return _NOT_A_DELIMITER.sub("", line).count('"') % 2 == 0


def _occurrences(text: str, origin: int, wanted: str, forward: bool) -> Iterator[int]:
    """Offsets of the wanted characters beyond the origin, nearest first."""
    ahead = text[origin + 1 :] if forward else text[:origin][::-1]
    for found in re.finditer(f"[{re.escape(wanted)}]", ahead):
        yield origin + found.end() if forward else origin - found.end()


def _literal_length(text: str, offset: int, forward: bool) -> int:
    """The length of a character literal such as `'('` that is entered at an offset, or zero."""
    if forward:
        literal = _LITERAL_AHEAD.match(text, offset)
    else:
        literal = _LITERAL_BEHIND.match(text[max(offset - 3, 0) : offset + 1][::-1])
    return len(literal[0]) if literal else 0


def _unquoted_occurrences(text: str, origin: int, pair: str, forward: bool) -> Iterator[int]:
    """Like `_occurrences`, but passing over strings and character literals."""
    in_string = False
    strings_closed: bool | None = None
    skip_until = 0
    for offset in _occurrences(text, origin, pair + "\"'\n", forward):
        distance = abs(offset - origin)
        if distance < skip_until:
            continue
        if text[offset] == "\n":
            in_string, strings_closed = False, None
        elif text[offset] == "'":
            skip_until = distance + _literal_length(text, offset, forward)
        elif text[offset] == '"':
            if strings_closed is None:
                strings_closed = _has_closed_strings(text, offset)
            if strings_closed and not is_escaped(text, offset):
                in_string = not in_string
        elif not in_string:
            yield offset


def _unbalanced(
    text: str, offsets: Iterator[int], wanted: str, escaped: bool = False
) -> Iterator[int]:
    """The wanted brackets that no bracket met on the way accounts for."""
    depth = 0
    for offset in offsets:
        if is_escaped(text, offset) != escaped:
            continue
        if text[offset] != wanted:
            depth += 1
        elif depth:
            depth -= 1
        else:
            yield offset


def _nth(offsets: Iterator[int], count: int) -> int | None:
    return next((offset for index, offset in enumerate(offsets, 1) if index == count), None)


def partner(text: str, cursor: int) -> int | None:
    """The match of the first bracket in the line at or after the cursor."""
    bracket = _BRACKET.search(text, lines.on_character(text, cursor), lines.end(text, cursor))
    if bracket is None:
        return None
    pair = _PAIR_OF[bracket[0]]
    forward = bracket[0] == pair[0]
    offsets = _unquoted_occurrences(text, bracket.start(), pair, forward)
    wanted = pair[1] if forward else pair[0]
    return next(_unbalanced(text, offsets, wanted, is_escaped(text, bracket.start())), None)


def _closing(text: str, opening: int, pair: str) -> int | None:
    offsets = _unquoted_occurrences(text, opening, pair, forward=True)
    return next(_unbalanced(text, offsets, pair[1]), None)


def _opening(text: str, origin: int, pair: str, count: int) -> int | None:
    """The bracket `count` levels around the origin or, outside any, the next ones after it."""
    enclosing = list(_unbalanced(text, _occurrences(text, origin, pair, False), pair[0]))
    if enclosing:
        return _nth(iter(enclosing), count)
    return _nth(_unbalanced(text, _occurrences(text, origin, pair, True), pair[0]), count)


def _inner_end(text: str, closing: int) -> tuple[int, bool]:
    """The last character inside, and whether the closing bracket begins its line."""
    last = lines.previous_character(text, closing)
    leads_line = lines.at_start(text, closing)
    while last < lines.indent_end(text, last):
        last, leads_line = lines.previous_character(text, lines.start(text, last)), True
    return last, leads_line


def bracket_object(
    text: str, cursor: int, selection: Selection | None, count: int, around: bool, pair: str
) -> Reach:
    low, high = sorted((cursor, selection.anchor if selection else cursor))
    origin = low
    if low == high:
        if pair == "{}":
            origin = max(origin, lines.indent_end(text, origin))
        if text.startswith(pair[0], origin):
            origin += 1
    opening = _opening(text, origin, pair, count)
    closing = None if opening is None else _closing(text, opening, pair)
    if opening is None or closing is None:
        return Reach(cursor, failed=True)
    if around:
        return Reach(closing, "inclusive", anchor=opening)
    if selection is not None:
        return _select_inside(text, opening, closing, pair, low, high) or Reach(cursor, failed=True)
    first = lines.next_character(text, opening)
    last, leads_line = _inner_end(text, closing)
    if leads_line:
        return Reach(lines.next_character(text, last), anchor=first)
    if first <= last:
        return Reach(last, "inclusive", anchor=first)
    return Reach(first, anchor=first)


def _select_inside(
    text: str, opening: int, closing: int, pair: str, low: int, high: int
) -> Reach | None:
    first = lines.next_character(text, opening)
    last, leads_line = _inner_end(text, closing)
    if low <= first and last <= high and first != last:
        # The selection would not grow, so take the next pair out.
        behind = _unquoted_occurrences(text, lines.previous_character(text, low), pair, False)
        outer = next(_unbalanced(text, behind, pair[0]), None)
        outer_closing = None if outer is None else _closing(text, outer, pair)
        if outer is None or outer_closing is None:
            return None
        first = lines.next_character(text, outer)
        last, leads_line = _inner_end(text, outer_closing)
    if leads_line and not lines.at_end(text, last):
        last = lines.after(text, last)
    return Reach(last, "inclusive", anchor=first)
