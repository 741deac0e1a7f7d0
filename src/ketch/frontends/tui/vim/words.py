"""Word boundaries, and the `iw` and `aw` objects.

The text is mapped to a string of equal length that names each character's kind, so that a word is
a run of one letter and a regular expression can find its edges.
"""

import re
import unicodedata
from functools import cached_property, lru_cache

from ketch.frontends.tui.vim import lines
from ketch.frontends.tui.vim.regions import Reach, Selection

Step = tuple[int, bool]
"""Where a move ended, and whether it found what it looked for."""

_BLANK, _BREAK, _LETTER, _PUNCTUATION, _EMOJI, _MARK = " ", "\n", "w", ".", "e", "m"
# Scripts written without spaces end a word where the script changes.
_SCRIPTS = {"CJK": "c", "HIRAGANA": "h", "KATAKANA": "k", "KATAKANA-HIRAGANA": "k", "HANGUL": "g"}
_RUN = re.compile(r"(.)\1*+")
_MARKED = re.compile(f"(.){_MARK}+")
_WORD = re.compile(r"[^ \n]")
_WORD_OR_BREAK = re.compile(r"[^ ]")
_WORD_OR_EMPTY_LINE = re.compile(r"[^ \n]|(?<=\n)\n")
_REVERSED_WORD_OR_EMPTY_LINE = re.compile(r"[^ \n]|\n(?=\n|\Z)")


@lru_cache(maxsize=32768)
def _kind(point: str, big: bool) -> str:
    category = unicodedata.category(point)
    if point == "\n":
        return _BREAK
    if point == "\t" or category == "Zs":
        return _BLANK
    if lines.is_mark(point):
        return _MARK
    if big or point == "_":
        return _LETTER
    if "\x80" <= point <= "\xff":
        # Vim's default `iskeyword` splits Latin-1 by position, whatever Unicode says.
        return _LETTER if point >= "\xc0" or point == "\xb5" else _PUNCTUATION
    if category == "So" and ("\u2600" <= point <= "\u27bf" or point >= "\U0001f000"):
        return _EMOJI
    if category[0] in "PS" or category == "Cc":
        return _PUNCTUATION
    script = unicodedata.name(point, "").partition(" ")[0]
    return _SCRIPTS.get(script, _LETTER)


@lru_cache(maxsize=2)
def words_of(text: str, big: bool) -> "Words":
    return Words(text, big)


class Words:
    """Single steps between the words of one text. Big words are parted by blanks alone."""

    def __init__(self, text: str, big: bool) -> None:
        self.text = text
        kinds = text.translate({ord(point): _kind(point, big) for point in set(text)})
        if _MARK in kinds:
            kinds = _MARKED.sub(lambda marked: marked[1] * len(marked[0]), kinds)
        self._kinds = kinds + _BREAK

    @cached_property
    def _reversed(self) -> str:
        return self._kinds[::-1]

    def is_blank(self, offset: int) -> bool:
        return self._kinds[offset] in (_BLANK, _BREAK)

    def run_start(self, offset: int) -> int:
        """The start of the word, or of the blanks within a line, at an offset."""
        if self._kinds[offset] == _BREAK:
            if offset == 0 or self._kinds[offset - 1] != _BLANK:
                return offset
            offset -= 1
        run = _RUN.match(self._reversed, len(self.text) - offset)
        return len(self._kinds) - run.end() if run else offset

    def _run_end(self, offset: int) -> int:
        run = _RUN.match(self._kinds, offset)
        return run.end() if run else offset + 1

    def _look_back(self, pattern: re.Pattern[str], offset: int) -> int | None:
        found = pattern.search(self._reversed, len(self._kinds) - offset)
        if found is None:
            return None
        return lines.character_start(self.text, len(self.text) - found.start())

    def next_start(self, offset: int, *, within_line: bool = False) -> Step:
        size = len(self.text)
        at_break = self.text.startswith("\n", offset)
        if not at_break and lines.after(self.text, offset) == size:
            return size, False
        if at_break and within_line:
            return offset + 1, True
        pattern = _WORD_OR_BREAK if within_line else _WORD_OR_EMPTY_LINE
        found = pattern.search(self._kinds, self._run_end(offset))
        return (found.start() if found else size), True

    def next_end(self, offset: int, *, may_stay: bool = False, empty_lines: bool = False) -> Step:
        if self.is_blank(offset) or not may_stay:
            if offset == len(self.text):
                return offset, False
            pattern = _WORD_OR_EMPTY_LINE if empty_lines else _WORD
            found = pattern.search(self._kinds, lines.after(self.text, offset))
            if found is None:
                return len(self.text), False
            offset = found.start()
        if self.is_blank(offset):
            return offset, True
        return lines.before(self.text, self._run_end(offset)), True

    def previous_start(self, offset: int, *, may_stay: bool = False) -> Step:
        if offset == 0:
            return 0, False
        if self.is_blank(offset) or not may_stay:
            offset = self._look_back(_REVERSED_WORD_OR_EMPTY_LINE, offset) or 0
        return self.run_start(offset), True

    def previous_end(self, offset: int, *, within_line: bool = False) -> int | None:
        """None when no word ends before the offset."""
        if not self.is_blank(offset):
            offset = self.run_start(offset)
        pattern = _WORD_OR_BREAK if within_line else _REVERSED_WORD_OR_EMPTY_LINE
        return self._look_back(pattern, offset)


def word_object(
    words: Words, cursor: int, selection: Selection | None, count: int, around: bool
) -> Reach:
    """`iw` and `aw`. A selection of more than one character grows at the cursor's end."""
    if selection is None or selection.anchor == cursor:
        return _fresh_words(words, cursor, selection, count, around)
    return _grown(words, Reach(cursor, "inclusive"), selection, count, around)


def _fresh_words(
    words: Words, cursor: int, selection: Selection | None, count: int, around: bool
) -> Reach:
    text = words.text
    start = words.run_start(cursor)
    ends_on_word = words.is_blank(start) == around
    if ends_on_word:
        end, found = words.next_end(start, may_stay=True, empty_lines=True)
        if not found:
            return Reach(end, failed=True)
    else:
        beyond, _ = words.next_start(start, within_line=True)
        end = lines.previous_character(text, beyond)
    if selection is not None:
        selection = Selection(start)
    reach = _grown(words, Reach(end, "inclusive"), selection, count - 1, around)
    lacks_blanks = not words.is_blank(reach.cursor) or reach.extent == "exclusive"
    if around and not ends_on_word and lacks_blanks and not reach.failed:
        start = _with_leading_blanks(words, start)
    return Reach(reach.cursor, reach.extent, anchor=start, failed=reach.failed)


def _with_leading_blanks(words: Words, start: int) -> int:
    if lines.at_start(words.text, start) or not words.is_blank(start - 1):
        return start
    blanks = words.run_start(start - 1)
    is_indent = lines.at_start(words.text, blanks)
    return start if is_indent else blanks


def _grown(
    words: Words, reach: Reach, selection: Selection | None, count: int, around: bool
) -> Reach:
    for remaining in range(count, 0, -1):
        if selection is not None and reach.cursor < selection.anchor:
            reach = _one_more_before(words, reach.cursor, around)
        else:
            reach = _one_more_after(words, reach.cursor, around, last=remaining == 1)
        if reach.failed:
            break
    return reach


def _one_more_after(words: Words, cursor: int, around: bool, last: bool) -> Reach:
    text = words.text
    if not text.startswith("\n", cursor) and lines.after(text, cursor) == len(text):
        return Reach(len(text), failed=True)
    cursor = lines.next_character(text, cursor)
    if words.is_blank(cursor) == around:
        cursor, found = words.next_end(cursor, may_stay=True, empty_lines=True)
        return Reach(cursor, "inclusive", failed=not found)
    cursor, found = words.next_start(cursor, within_line=True)
    if not found and not last:
        return Reach(cursor, failed=True)
    if lines.at_start(text, cursor):
        return Reach(cursor)
    return Reach(lines.before(text, cursor), "inclusive")


def _one_more_before(words: Words, cursor: int, around: bool) -> Reach:
    text = words.text
    cursor = lines.previous_character(text, cursor)
    if cursor == 0:
        return Reach(0, failed=True)
    if words.is_blank(cursor) == around:
        cursor, _ = words.previous_start(cursor, may_stay=True)
    else:
        cursor = lines.next_character(text, words.previous_end(cursor, within_line=True) or 0)
    return Reach(cursor, "inclusive")
