"""Find an edit's place in a text, and replace only that."""

import re

import msgspec

from ketch.engine import lines
from ketch.errors import ToolError
from ketch.features.files.loose import loose_pattern, rewritten

_MAX_LISTED_LINES = 20
_MAX_NEAREST_LINES = 30
_MAX_SEARCHED_LINES = 100_000


class Edited(msgspec.Struct, frozen=True):
    text: str
    line: int
    count: int
    was_loose: bool = False


def apply_edit(text: str, old: str, new: str, replace_all: bool) -> Edited:
    pattern = re.compile(lines.NEWLINE.join(re.escape(part) for part in re.split(r"\r?\n", old)))
    first = pattern.search(text)
    if first is None:
        return _apply_loosely(text, old, new)
    if not replace_all:
        _require_unique(text, pattern, first, "Add nearby text to pick one, or set replace_all.")
    usual = lines.usual_ending(text)
    edited, count = pattern.subn(lambda match: _fitted(new, text, match.span(), usual), text)
    return Edited(edited, lines.number_at(text, first.start()), count)


def _fitted(new: str, text: str, span: tuple[int, int], usual_ending: str) -> str:
    start, end = span
    if "\n" not in new:
        return new
    return lines.with_endings_of(text[start:end], new, lines.ending_after(text, end, usual_ending))


def _apply_loosely(text: str, old: str, new: str) -> Edited:
    pattern = loose_pattern(old)
    match = pattern.search(text) if pattern else None
    if pattern is None or match is None:
        raise ToolError(f"old_string was not found.{_nearest(text, old, new)}")
    _require_unique(text, pattern, match, "None is exact; copy one exactly, with nearby text.")
    start, end, replacement = rewritten(text, match, old, new)
    replacement = _fitted(replacement, text, (start, end), lines.usual_ending(text))
    edited = text[:start] + replacement + text[end:]
    return Edited(edited, lines.number_at(text, match.start()), 1, was_loose=True)


def _require_unique(text: str, pattern: re.Pattern[str], first: re.Match[str], cure: str) -> None:
    starts = [first.start()]
    while len(starts) <= _MAX_LISTED_LINES:
        # From just after the last start, since matches that overlap are ambiguous too.
        step = 2 if text.startswith("\r\n", starts[-1]) else 1
        another = pattern.search(text, starts[-1] + step)
        if another is None:
            break
        starts.append(another.start())
    if len(starts) > 1:
        numbers = ", ".join(str(lines.number_at(text, at)) for at in starts[:_MAX_LISTED_LINES])
        more = " and more" if len(starts) > _MAX_LISTED_LINES else ""
        raise ToolError(f"old_string matches several places, at lines {numbers}{more}. {cure}")


def _nearest(text: str, old: str, new: str) -> str:
    from unicodedata import normalize

    from rapidfuzz import fuzz, process

    file_lines = [lines.bare(line) for line in lines.split(text)[:_MAX_SEARCHED_LINES]]
    wanted = [line.strip() for line in lines.split(old.strip())][:_MAX_NEAREST_LINES]
    if not file_lines or not wanted:
        return ""
    stripped = [line.strip()[:300] for line in file_lines]
    anchor = max(wanted, key=len)
    similar = process.extract(anchor[:300], stripped, scorer=fuzz.ratio, limit=30)
    starts = sorted({max(0, index - wanted.index(anchor)) for _, _, index in similar})
    target = "\n".join(wanted)
    start = max(
        starts, key=lambda at: fuzz.ratio(target, "\n".join(stripped[at : at + len(wanted)]))
    )
    shown = "\n".join(line[:300] for line in file_lines[start : start + len(wanted)])
    is_applied = len(new.strip()) > 8 and new in text
    applied = " new_string is already in the file." if is_applied else ""
    is_respelled = not old.isascii() and normalize("NFC", old) in normalize("NFC", text)
    accents = " The file composes its accents differently (NFC, NFD)." if is_respelled else ""
    return f"{applied}{accents} The nearest text, from line {start + 1}:\n{shown}"
