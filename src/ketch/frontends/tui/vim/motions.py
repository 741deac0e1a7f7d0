"""Motions by key. Each is a function from where the cursor stands to where it goes."""

from collections.abc import Callable
from functools import partial

import msgspec

from ketch.frontends.tui.vim import brackets, lines, paragraphs
from ketch.frontends.tui.vim.regions import Reach
from ketch.frontends.tui.vim.words import words_of


class Search(msgspec.Struct, frozen=True):
    """What `f`, `F`, `t` or `T` looked for."""

    character: str
    forward: bool
    stops_short: bool


class Move(msgspec.Struct, frozen=True):
    """Everything a motion depends on."""

    text: str
    cursor: int
    typed_count: int | None
    column: Callable[[], int]
    """The screen column to aim for. Measured on demand, as that is slow in a long line."""
    operator: str = ""
    visual: bool = False
    search: Search | None = None

    @property
    def count(self) -> int:
        return self.typed_count or 1

    def failure(self) -> Reach:
        return Reach(self.cursor, failed=True, column=self.column())


def _left(move: Move) -> Reach:
    limit = lines.start(move.text, move.cursor)
    if move.cursor == limit and not move.operator:
        return move.failure()
    cursor = move.cursor
    for _ in range(min(move.count, cursor - limit)):
        cursor = max(lines.before(move.text, cursor), limit)
    return Reach(cursor)


def _right(move: Move) -> Reach:
    cursor, _ = lines.advance(move.text, move.cursor, move.count)
    if move.operator:
        return Reach(cursor)
    if not move.visual:
        cursor = lines.on_character(move.text, cursor)
    return move.failure() if cursor == move.cursor else Reach(cursor)


def _left_across_lines(move: Move) -> Reach:
    text, cursor = move.text, move.cursor
    if cursor == 0 and not move.operator:
        return move.failure()
    takes_line_break = False
    for _ in range(min(move.count, cursor)):
        cursor = lines.before(text, cursor)
        if move.operator in ("d", "c") and lines.on_character(text, cursor) != cursor:
            takes_line_break = True
        elif not move.visual:
            cursor = lines.on_character(text, cursor)
    return Reach(cursor, takes_line_break=takes_line_break)


def _right_across_lines(move: Move) -> Reach:
    text, cursor = move.text, move.cursor
    step = lines.after if move.visual or move.operator else lines.next_character
    for _ in range(min(move.count, len(text) - cursor)):
        cursor = step(text, cursor)
    resting = cursor if move.visual else lines.on_character(text, cursor)
    if move.operator:
        return Reach(resting, "exclusive" if resting == cursor else "inclusive")
    return move.failure() if resting == move.cursor else Reach(resting)


def _line_away(move: Move, distance: int) -> int | None:
    """The start of a line above or below. It fails only if no step can be taken at all."""
    target = lines.start_of_number(move.text, lines.number(move.text, move.cursor) + distance)
    if distance and target == lines.start(move.text, move.cursor):
        return None
    return target


def _in_column(move: Move, line_start: int, column: int) -> int:
    cursor = lines.at_column(move.text, line_start, column)
    return cursor if move.visual else lines.on_character(move.text, cursor)


def _vertical(move: Move, step: int) -> Reach:
    line_start = _line_away(move, step * move.count)
    if line_start is None:
        return move.failure()
    column = move.column()
    return Reach(_in_column(move, line_start, column), "lines", column=column)


def _to_line(move: Move, distance: int) -> Reach:
    line_start = _line_away(move, distance)
    if line_start is None:
        return move.failure()
    return Reach(lines.first_nonblank(move.text, line_start), "lines")


def _these_lines(move: Move) -> Reach:
    """The motion of a doubled operator. `yy` leaves the cursor alone."""
    reach = _to_line(move, move.count - 1)
    if move.operator == "y" and move.count == 1:
        return Reach(move.cursor, "lines")
    return reach


def _line_end(move: Move) -> Reach:
    line_start = _line_away(move, move.count - 1)
    if line_start is None:
        return Reach(move.cursor, failed=True, column=lines.PAST_ANY_COLUMN)
    cursor = lines.end(move.text, line_start)
    if not move.visual:
        cursor = lines.on_character(move.text, cursor)
    return Reach(cursor, "inclusive", column=lines.PAST_ANY_COLUMN)


def _numbered_line(text: str, number: int) -> Reach:
    return Reach(lines.first_nonblank(text, lines.start_of_number(text, number - 1)), "lines")


def _last_line(move: Move) -> Reach:
    return _numbered_line(move.text, move.typed_count or lines.last_number(move.text) + 1)


def _percent(move: Move) -> Reach:
    if move.typed_count is None:
        partner = brackets.partner(move.text, move.cursor)
        return move.failure() if partner is None else Reach(partner, "inclusive")
    if move.count > 100:
        return move.failure()
    total = lines.last_number(move.text) + 1
    return _numbered_line(move.text, (move.count * total + 99) // 100)


def _paragraph(move: Move, forward: bool) -> Reach:
    return paragraphs.boundary(move.text, move.cursor, move.count, forward)


def _word_start(move: Move, big: bool) -> Reach:
    words = words_of(move.text, big)
    if move.operator == "c" and not words.is_blank(move.cursor):
        # `cw` leaves the blanks after the word.
        return _word_end(move, big, may_stay=True)
    cursor = move.cursor
    for remaining in range(move.count, 0, -1):
        cursor, found = words.next_start(cursor, within_line=bool(move.operator) and remaining == 1)
        if not found:
            break
    resting = lines.on_character(move.text, cursor)
    if resting != cursor and not move.visual:
        return Reach(resting, "inclusive")
    return Reach(cursor)


def _word_end(move: Move, big: bool, may_stay: bool = False) -> Reach:
    words = words_of(move.text, big)
    cursor = move.cursor
    for done in range(move.count):
        cursor, found = words.next_end(cursor, may_stay=may_stay and done == 0)
        if not found:
            break
    return Reach(cursor if move.visual else lines.on_character(move.text, cursor), "inclusive")


def _word_start_before(move: Move, big: bool) -> Reach:
    words = words_of(move.text, big)
    cursor = move.cursor
    for _ in range(move.count):
        cursor, found = words.previous_start(cursor)
        if not found:
            return Reach(cursor, failed=True)
        if cursor == 0 and not move.text.startswith("\n"):
            break
    return Reach(cursor)


def _word_end_before(move: Move, big: bool) -> Reach:
    words = words_of(move.text, big)
    cursor = move.cursor
    for _ in range(move.count):
        if cursor == 0:
            return Reach(0, failed=True)
        previous = words.previous_end(cursor)
        if previous is None:
            return Reach(0, "inclusive")
        cursor = previous
    return Reach(cursor, "inclusive")


def _find(move: Move, again: bool = False, reverse: bool = False) -> Reach:
    text, search = move.text, move.search
    if search is None:
        return move.failure()
    forward = search.forward != reverse
    start, end = lines.start(text, move.cursor), lines.end(text, move.cursor)
    cursor = move.cursor
    if again and search.stops_short and move.count == 1:
        # Otherwise `;` would find the character it already stands beside.
        cursor = lines.after(text, cursor) if forward else lines.before(text, cursor)
    for _ in range(move.count):
        if forward:
            cursor = text.find(search.character, cursor + 1, end)
        else:
            cursor = text.rfind(search.character, start, cursor)
        if cursor < 0:
            return move.failure()
    if search.stops_short:
        cursor = lines.character_start(text, cursor - 1 if forward else cursor + 1)
    return Reach(cursor, "inclusive" if forward else "exclusive")


SEARCHES = ("f", "F", "t", "T")

MOTIONS: dict[str, Callable[[Move], Reach]] = {
    "h": _left,
    "l": _right,
    "backspace": _left_across_lines,
    " ": _right_across_lines,
    "j": partial(_vertical, step=1),
    "k": partial(_vertical, step=-1),
    "+": lambda move: _to_line(move, move.count),
    "-": lambda move: _to_line(move, -move.count),
    "_": _these_lines,
    "0": lambda move: Reach(lines.start(move.text, move.cursor)),
    "home": lambda move: Reach(lines.start(move.text, move.cursor), column=0),
    "^": lambda move: Reach(lines.first_nonblank(move.text, move.cursor)),
    "$": _line_end,
    "gg": lambda move: _numbered_line(move.text, move.count),
    "G": _last_line,
    "%": _percent,
    "{": partial(_paragraph, forward=False),
    "}": partial(_paragraph, forward=True),
    "w": partial(_word_start, big=False),
    "W": partial(_word_start, big=True),
    "e": partial(_word_end, big=False),
    "E": partial(_word_end, big=True),
    "b": partial(_word_start_before, big=False),
    "B": partial(_word_start_before, big=True),
    "ge": partial(_word_end_before, big=False),
    "gE": partial(_word_end_before, big=True),
    ";": partial(_find, again=True),
    ",": partial(_find, again=True, reverse=True),
    **dict.fromkeys(SEARCHES, _find),
}
