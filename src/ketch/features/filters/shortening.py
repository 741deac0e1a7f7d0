"""Decide what becomes of one output: which filters apply, and whether their result is worth it."""

import io
import re
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ketch.engine.excerpts import decode_output
from ketch.engine.tools import RawOutput
from ketch.features.filters import commandline, pipeline
from ketch.features.filters.catalog import Catalog
from ketch.features.filters.rules import Filter, RunawayError
from ketch.text import byte_length

_MAX_SECONDS = 3
_MAX_RAW_BYTES = 20_000_000
_MAX_LINE_BYTES = 16_000
# Running out of time before this much is read is the filter's fault, and not the output's.
_QUICKLY_READ_BYTES = 200_000
# The footer's path takes more tokens than prose of its length does.
_MIN_SAVING_BYTES = 40
_HUNK = re.compile(r"(?:\x1b\[[\d;]*m)*@@ -[\d,]+ \+[\d,]+ @@")


class Outcome(msgspec.Struct, frozen=True):
    # The command without its arguments, as /gain lists it.
    label: str
    filters: list[str] = []
    # With its footer. None when the output passes through, for the reason given.
    text: str | None = None
    reason: str = ""
    is_exact: bool = False


def shorten(raw: RawOutput, catalog: Catalog, stored_at: Path, room: int) -> Outcome:
    """Filter an output into at most `room` bytes. It blocks."""
    line = commandline.parse(raw.command)
    if line.is_exact:
        return Outcome(line.label, reason="left alone, as its exact text matters", is_exact=True)
    filters = catalog.filters_for(line)
    names = [each.name for each in filters]
    footer = f"[Filtered; raw: {stored_at}]"
    worthwhile = byte_length(raw.shown) - _MIN_SAVING_BYTES
    # A tool's whole report may take more room than the excerpt that it replaces.
    limit = room if raw.spill and filters else min(room, worthwhile)
    try:
        kept = _filtered(raw, filters, len(line.commands) == 1, limit - byte_length(footer) - 1)
    except RunawayError as error:
        catalog.drop(error)
        return Outcome(line.label, names, reason="left alone, as a pattern ran away")
    except pipeline.PassThroughError as error:
        return Outcome(line.label, names, reason=f"left alone, as {error}")
    return Outcome(line.label, names, f"{kept}\n{footer}" if kept else footer)


def _filtered(raw: RawOutput, filters: list[Filter], is_alone: bool, limit: int) -> str:
    if raw.spill and raw.spill.end - raw.spill.start > _MAX_RAW_BYTES:
        raise pipeline.PassThroughError("it is too big to filter")
    deadline = time.monotonic() + _MAX_SECONDS

    def read() -> Iterator[str]:
        return _in_time(_unless_diff(_lines(raw)), deadline, filters)

    return pipeline.run(read, filters, raw.exit_code, is_alone, limit)


def _lines(raw: RawOutput) -> Iterator[str]:
    if raw.spill is None:
        yield from io.StringIO(raw.shown, newline="\n")
        return
    left = raw.spill.end - raw.spill.start
    with raw.spill.path.open("rb") as file:
        file.seek(raw.spill.start)
        while line := file.readline(min(left, _MAX_LINE_BYTES + 1)):
            left -= len(line)
            if len(line) > _MAX_LINE_BYTES:
                raise pipeline.PassThroughError("a line is too long to filter")
            yield decode_output(line)
    if left:
        raise pipeline.PassThroughError("its stored text is incomplete")


def _unless_diff(lines: Iterator[str]) -> Iterator[str]:
    """A script or a recipe may print a diff, in which every space and repeated line counts."""
    for line in lines:
        if _HUNK.match(line):
            raise pipeline.PassThroughError("it holds a diff")
        yield line


def _in_time(lines: Iterator[str], deadline: float, filters: list[Filter]) -> Iterator[str]:
    size = 0
    for line in lines:
        size += len(line)
        if len(line) > _MAX_LINE_BYTES:
            raise pipeline.PassThroughError("a line is too long to filter")
        if time.monotonic() > deadline:
            suspects = [each for each in filters if not each.is_built_in]
            if suspects and size < _QUICKLY_READ_BYTES:
                raise RunawayError(suspects[0], "its patterns take too long")
            raise pipeline.PassThroughError("filtering took too long")
        yield line
