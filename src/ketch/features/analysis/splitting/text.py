"""Logs, prose, and whatever else is read as numbered lines."""

import re
from collections.abc import Callable, Iterator
from enum import IntEnum

from msgspec.structs import replace

from ketch.engine.secrets import Secrets
from ketch.features.analysis.splitting.spans import (
    Cut,
    Excerpt,
    Job,
    Span,
    joined,
    lines_of,
    packed,
)

OVERLAP_LINES = 20
TOO_LARGE = "a record that is larger than the analyst's window"
_HEADING = re.compile(rb"(#{1,6})[ \t]|(?i:chapter|section|part) [\dIVXLC]+\b|\\section|<h[1-3]")
_UNDERLINE = re.compile(rb"(={3,}|-{3,}|~{4,})\s*$")


class Break(IntEnum):
    """How good it is to cut before a line."""

    NONE = 0
    PARAGRAPH = 1
    INNER = 2
    OUTER = 3


# Given a line's number, the line before, the line, and the line after.
Ranker = Callable[[int, bytes, bytes, bytes], Break]


def numbered(span: Span, excerpt: Excerpt, secrets: Secrets) -> str:
    text = secrets.redact_part(excerpt.before, excerpt.text, excerpt.after)
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    return "\n".join(f"{number}|{line}" for number, line in enumerate(lines, span.line))


def log(job: Job) -> Iterator[Cut]:
    yield Cut(packed(job, _log_lines(job), job.room, OVERLAP_LINES), numbered)


def prose(job: Job, start: int = 0, line: int = 1) -> Iterator[Cut]:
    yield Cut(at_breaks(job, job.room, _Headings().rank, start=start, line=line), numbered)


def oversized(job: Job) -> Iterator[Cut]:
    for record in job.oversized:
        job.complain(f"{TOO_LARGE}, so it is read as text, in pieces", record.line)
        # To the splitter of prose, the file ends where the record does.
        ended = replace(job, source=replace(job.source, size=record.end))
        yield from prose(ended, record.start, record.line)


def _log_lines(job: Job) -> Iterator[Span]:
    start, extra = 0, margin(job)
    for number, (line, size) in enumerate(lines_of(job.stream, 0, job.source.size), 1):
        yield Span(start, start + size, number, number, size + extra)
        start += size
        if start == job.source.size and line and not line.endswith(b"\n"):
            job.complain("the last line has no end, so it may be torn", number)


def margin(job: Job) -> int:
    """What a line's number takes."""
    return len(str(job.source.size)) + 2


class _Headings:
    def __init__(self) -> None:
        self._is_fenced = False

    def rank(self, _number: int, before: bytes, line: bytes, after: bytes) -> Break:
        if line.startswith(b"```"):
            self._is_fenced = not self._is_fenced
        if self._is_fenced or not line.strip():
            return Break.NONE
        if heading := _HEADING.match(line):
            return Break.INNER if len(heading[1] or b"") > 2 else Break.OUTER
        if before.strip():
            return Break.NONE
        return Break.OUTER if _UNDERLINE.match(after) else Break.PARAGRAPH


def at_breaks(
    job: Job, room: int, rank: Ranker, max_lines: int | None = None, start: int = 0, line: int = 1
) -> Iterator[Span]:
    held: list[Span] = []
    breaks: list[Break] = []
    used, before, extra = 0, b"", margin(job)
    slices = _slices(job, start, room - extra)
    current = next(slices, b"")
    while current:
        after = next(slices, b"")
        cost = len(current) + extra
        held.append(Span(start, start + len(current), line, line, cost))
        breaks.append(rank(line, before, current, after))
        used += cost
        while used > room or len(held) > (max_lines or room):
            at = _best(breaks)
            span = joined(held[:at])
            yield span
            used -= span.cost
            del held[:at], breaks[:at]
        start += len(current)
        line += current.endswith(b"\n")
        before, current = current, after
    if held:
        yield joined(held)


def _best(breaks: list[Break]) -> int:
    """Late if it can be, but sooner than inside a definition or a section."""

    def best_from(first: int) -> int:
        return max(range(first, len(breaks)), key=lambda at: (breaks[at], at))

    late = best_from(max(len(breaks) // 2, 1))
    if breaks[late] >= Break.INNER:
        return late
    early = best_from(1)
    return early if breaks[early] >= Break.INNER else late


def _slices(job: Job, start: int, longest: int) -> Iterator[bytes]:
    """Lines. One that is too long, as in minified code, is cut between words if it has any."""
    stream, end = job.stream, job.source.size
    stream.seek(start)
    while line := stream.readline(min(longest, end - start)):
        if len(line) == longest and not line.endswith(b"\n"):
            at = line.rfind(b" ", longest // 2) + 1 or _last_character(line)
            line = line[:at]
            stream.seek(start + at)
        start += len(line)
        yield line


def _last_character(data: bytes) -> int:
    at = len(data) - 1
    while at > 1 and data[at] & 0xC0 == 0x80:
        at -= 1
    return at
