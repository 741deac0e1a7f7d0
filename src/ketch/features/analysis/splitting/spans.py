"""Byte ranges: of one record, and of as many as fit an analyst's window."""

from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, Literal

import msgspec

from ketch.engine.secrets import Secrets
from ketch.features.analysis.inputs import Input
from ketch.features.analysis.problems import Problems

# No longer line is ever held in memory.
MAX_RECORD_BYTES = 4_000_000
TORN = "the last line is cut short"
_SKIPPED_AT_ONCE = 1 << 20


class Container(msgspec.Struct, frozen=True, gc=False):
    """In JSON, what holds a span's values. A series is the file itself."""

    pointer: str
    type: Literal["array", "object", "series"]


class Span(msgspec.Struct, gc=False):
    start: int
    end: int
    line: int
    last_line: int
    # The most bytes that it takes as the analyst gets it.
    cost: int
    container: Container | None = None
    # Of its first value, in an array.
    index: int = 0


class Excerpt(msgspec.Struct, frozen=True):
    """A span's text, and some of what lies around it, where a secret may begin or end."""

    before: str
    text: str
    after: str


# Gives a span as the analyst reads it.
Renderer = Callable[[Span, Excerpt, Secrets], str]


class Cut(msgspec.Struct, frozen=True):
    """Spans of one file that are shown in the same way."""

    spans: Iterable[Span]
    render: Renderer
    # Told to the analyst with each: imports, or a schema.
    context: str = ""
    # What `render` puts above each, such as a table's header.
    heading: str = ""


class Job(msgspec.Struct, frozen=True):
    """One file to split."""

    source: Input
    stream: BinaryIO
    # The bytes that a span and its context may take.
    room: int
    problems: Problems
    # The records that fit no span, as they are come across.
    oversized: list[Span] = []

    def complain(self, reason: str, line: int) -> None:
        self.problems.add(self.source.name, reason, line)


def lines_of(stream: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes | None, int]]:
    """Each line and its size. One that is too long to hold is None."""
    stream.seek(start)
    while start < end and (line := stream.readline(MAX_RECORD_BYTES)):
        size = len(line)
        if size == MAX_RECORD_BYTES and not line.endswith(b"\n"):
            size += _skip_line(stream)
            yield None, size
        elif start + size > end:
            yield line[: end - start], end - start
        else:
            yield line, size
        start += size


def _skip_line(stream: BinaryIO) -> int:
    size = 0
    while rest := stream.readline(_SKIPPED_AT_ONCE):
        size += len(rest)
        if rest.endswith(b"\n"):
            break
    return size


def joined(records: list[Span]) -> Span:
    first, last = records[0], records[-1]
    cost = sum(record.cost for record in records)
    return msgspec.structs.replace(first, end=last.end, last_line=last.last_line, cost=cost)


def packed(job: Job, records: Iterable[Span], room: int, overlap: int = 0) -> Iterator[Span]:
    """Runs of whole records. Each repeats up to `overlap` of the run before it."""
    held: list[Span] = []
    used = 0
    for record in records:
        is_apart = record.cost > room or (held and record.container is not held[0].container)
        if held and (is_apart or used + record.cost > room):
            yield joined(held)
            spare = 0 if is_apart else min(room // 10, room - record.cost)
            held = _tail(held, overlap, spare)
            used = sum(each.cost for each in held)
        if record.cost > room:
            job.oversized.append(record)
        else:
            held.append(record)
            used += record.cost
    if held:
        yield joined(held)


def _tail(records: list[Span], most: int, room: int) -> list[Span]:
    tail = records[len(records) - min(most, len(records)) :]
    while sum(each.cost for each in tail) > room:
        del tail[0]
    return tail
