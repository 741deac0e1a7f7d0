"""Tell which diagnostics an edit has caused, although lines have moved."""

import re
from collections import Counter
from collections.abc import Callable, Hashable

import msgspec

from ketch.features.lsp.client import Report
from ketch.features.lsp.source import Source
from ketch.features.lsp.wire import WARNING, Diagnostic

# As in "already defined on line 12" and "first seen at a.c:12:3".
_LINE_NUMBERS = re.compile(r"(?i)(?:\blines? |(?<=\w):)\d+")


class _Placed(msgspec.Struct, frozen=True):
    diagnostic: Diagnostic
    complaint: Hashable
    line: str
    # The same in both texts: a line that was kept, or a run of lines that were replaced.
    region: int
    is_on_changed_line: bool


_MATCHES: tuple[Callable[[_Placed], Hashable], ...] = (
    lambda each: (each.complaint, each.region, each.line),
    lambda each: (each.complaint, each.line),  # the line was moved or indented
    lambda each: (each.complaint, each.region),  # the line was rewritten, and its fault kept
)


def caused(before: Report, after: Report) -> list[Diagnostic]:
    """The errors and warnings of `after` that have no counterpart in `before`. It blocks."""
    if not after.diagnostics:
        return []
    old_regions, new_regions = _regions(before.source, after.source)
    old, new = _placed(before, old_regions), _placed(after, new_regions)
    if before.diagnostics is None:
        new = [each for each in new if each.is_on_changed_line]
    for key in _MATCHES:
        old, new = _unmatched(old, new, key), _unmatched(new, old, key)
    return [each.diagnostic for each in new]


def _unmatched(
    these: list[_Placed], those: list[_Placed], key: Callable[[_Placed], Hashable]
) -> list[_Placed]:
    spare = Counter(map(key, those))
    left = []
    for each in these:
        spare[key(each)] -= 1
        if spare[key(each)] < 0:
            left.append(each)
    return left


def _placed(report: Report, regions: list[int]) -> list[_Placed]:
    placed = []
    for each in report.diagnostics or []:
        if each.level <= WARNING:
            index = each.range.start.line
            region = regions[index] if 0 <= index < len(regions) else -1
            complaint = (each.level, each.code, _LINE_NUMBERS.sub("", each.message))
            line = report.source.line(index).strip()
            placed.append(_Placed(each, complaint, line, region, region < -1))
    return placed


def _regions(old: Source, new: Source) -> tuple[list[int], list[int]]:
    """For each line: its old index if it was kept, or else its run's number, below -1."""
    if old.text == new.text:
        kept = list(range(len(old.lines)))
        return kept, kept
    from rapidfuzz.distance import Indel

    old_lines, new_lines = ([line.strip() for line in each.lines] for each in (old, new))
    old_regions: list[int] = []
    new_regions: list[int] = []
    for run, block in enumerate(Indel.editops(old_lines, new_lines).as_matching_blocks(), 2):
        kept = list(range(block.a, block.a + block.size))
        old_regions += [-run] * (block.a - len(old_regions)) + kept
        new_regions += [-run] * (block.b - len(new_regions)) + kept
    return old_regions, new_regions
