"""The diff that people see."""

import string
from collections.abc import Iterator
from typing import NamedTuple

from ketch.engine import lines

_CONTEXT = 3
MAX_LINES = 2000
_MAX_COMPARED_LINES = 20_000
_MAX_ROW = 1000
CUT = "…"
_OF_A_SECRET = string.ascii_letters + string.digits + "_-+/=.~"


class _Difference(NamedTuple):
    old_start: int
    old_end: int
    new_start: int
    new_end: int


def unified(name: str, before: str, after: str) -> str:
    old, new = lines.split(before), lines.split(after)
    # Only the changed middle is compared, so that a small edit of a huge file stays quick.
    shared_start = _shared_length(old, new)
    shared_end = _shared_length(old[shared_start:][::-1], new[shared_start:][::-1])
    skipped, dropped = max(0, shared_start - _CONTEXT), max(0, shared_end - _CONTEXT)
    old, new = old[skipped : len(old) - dropped], new[skipped : len(new) - dropped]
    rows = [f"--- {name}", f"+++ {name}"]
    is_cut = max(len(old), len(new)) > _MAX_COMPARED_LINES
    for row in _hunks(old[:_MAX_COMPARED_LINES], new[:_MAX_COMPARED_LINES], skipped):
        if len(rows) == MAX_LINES:
            is_cut = True
            break
        rows.append(_shortened(lines.bare(row)))
    if is_cut:
        rows.append("[The diff goes on.]")
    return "\n".join(rows)


def _shortened(row: str) -> str:
    """Never within a word, since part of a secret would not be recognised."""
    if len(row) <= _MAX_ROW:
        return row
    return row[0] + row[1:_MAX_ROW].rstrip(_OF_A_SECRET) + CUT


def _shared_length(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(old), len(new)))


def _hunks(old: list[str], new: list[str], skipped: int) -> Iterator[str]:
    for group in _groups(old, new):
        first, last = group[0], group[-1]
        lead, trail = min(_CONTEXT, first.old_start), min(_CONTEXT, len(old) - last.old_end)
        old_span = _span(first.old_start - lead, last.old_end + trail, skipped)
        new_span = _span(first.new_start - lead, last.new_end + trail, skipped)
        yield f"@@ -{old_span} +{new_span} @@"
        at = first.old_start - lead
        for change in group:
            yield from (" " + line for line in old[at : change.old_start])
            yield from ("-" + line for line in old[change.old_start : change.old_end])
            yield from ("+" + line for line in new[change.new_start : change.new_end])
            at = change.old_end
        yield from (" " + line for line in old[at : at + trail])


def _groups(old: list[str], new: list[str]) -> list[list[_Difference]]:
    """The differences, with those that share context lines together."""
    # difflib takes minutes when thousands of scattered lines change.
    from rapidfuzz.distance import Indel

    groups: list[list[_Difference]] = []
    old_at = new_at = 0
    for same in Indel.editops(old, new).as_matching_blocks():
        if (same.a, same.b) != (old_at, new_at):
            if not groups or old_at - groups[-1][-1].old_end > 2 * _CONTEXT:
                groups.append([])
            groups[-1].append(_Difference(old_at, same.a, new_at, same.b))
        old_at, new_at = same.a + same.size, same.b + same.size
    return groups


def _span(start: int, end: int, skipped: int) -> str:
    return f"{start + skipped + (end > start)},{end - start}"
