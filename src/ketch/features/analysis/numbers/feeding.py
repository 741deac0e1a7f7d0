"""Feed each type's records to a profile, a batch at a time."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, zip_longest
from typing import BinaryIO, TypeVar

from ketch.features.analysis import fields, inputs
from ketch.features.analysis.inputs import Input
from ketch.features.analysis.kinds import Kind
from ketch.features.analysis.numbers import elements, errors, times
from ketch.features.analysis.numbers.columns import Column
from ketch.features.analysis.numbers.profile import MAX_COLUMNS, Profile
from ketch.features.analysis.numbers.records import RecordProfile
from ketch.features.analysis.numbers.results import Statistics
from ketch.features.analysis.problems import Problems
from ketch.features.analysis.splitting import tables
from ketch.features.analysis.splitting.spans import Span, lines_of
from ketch.features.analysis.watch import Watch
from ketch.features.data.dialect import is_blank
from ketch.features.data.showing import NAME_WIDTH, Display
from ketch.features.data.table_report import SUM_LABEL
from ketch.text import printable

T = TypeVar("T")
MAX_ARRAYS = 5
_BATCH_RECORDS = 4000
_BATCH_BYTES = 1_000_000
_MISSING = frozenset(["", "NULL", "null", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "\\N"])
_TOO_LONG = "a record of over 4 MB, so the numbers leave it out"
# A line's time and level are looked for this far into it.
_PREFIX_CHARACTERS = 120
_LEVEL_NAMES = "|".join(["trace", "debug", "info", "notice", "warning", "warn", *errors.LEVELS])
_LEVEL = re.compile(
    # In capitals, unless it is part of a path.
    rf"(?<![/\w])({_LEVEL_NAMES.upper()})\b"
    # Straight after the time.
    r"|\d\d:\d\d:\d\d\S*[\s|-]+(?i:(debug|info|warning|warn|error|fatal))(?![\w.-])"
    # As in [Error], [core:error], level=error and error:
    rf"|(?:\[(?:\w*:)?|level=\"?)(?i:({_LEVEL_NAMES}))\b|\b({_LEVEL_NAMES}):"
)


class Feeder:
    def __init__(self, display: Display, problems: Problems, watch: Watch) -> None:
        self._display = display
        self._problems = problems
        self._watch = watch

    def tables(self, sources: list[Input]) -> list[Statistics]:
        profile, first = Profile(), tables.shape_of(sources[0])
        prefers_comma = first.dialect.delimiter == ";"
        profile.columns = [Column(name, prefers_comma) for name in first.names[:MAX_COLUMNS]]
        for source in sources:
            with inputs.opened(source.path) as stream:
                for rows, lines in self._batches(self._rows(source, stream)):
                    columns = zip(profile.columns, zip_longest(*rows, fillvalue=""), strict=False)
                    cells = {column: _without_missing(values) for column, values in columns}
                    profile.add(cells, lines, source.name)
        found = profile.statistics("table", _names(sources), self._display)
        if len(first.names) > MAX_COLUMNS:
            found.notes.append(f"Only the first {MAX_COLUMNS} columns are counted.")
        return [found]

    def json_lines(self, sources: list[Input]) -> list[Statistics]:
        profile = RecordProfile(self._display)
        for source in sources:
            parsed = ((fields.parsed(data), line, size) for data, line, size in self._lines(source))
            good = (each for each in parsed if each[0] is not fields.NOT_JSON)
            for records, lines in self._batches(good):
                profile.add(records, lines, source.name)
        found = profile.statistics("jsonl", _names(sources))
        if any(source.codec.startswith(("utf-16", "utf-32")) for source in sources):
            found.recipes = []
            found.notes.append("No jq commands, as jq reads only UTF-8.")
        return [found]

    def json(self, sources: list[Input]) -> list[Statistics]:
        (source,) = sources
        found = []
        with inputs.opened(source.path) as stream:
            all_spans = elements.spans_in(stream, source.size)
            for container, spans in groupby(all_spans, lambda it: it.container):
                profile = RecordProfile(self._display)
                for records, lines in self._batches(self._decoded(source, stream, spans)):
                    profile.add(records, lines, source.name)
                found.append(profile.statistics("json", [source.name]))
                found[-1].pointer = (
                    self._display.text(container.pointer, NAME_WIDTH) if container else ""
                )
                found.sort(key=lambda each: -each.records)
                if len(found) > MAX_ARRAYS and found.pop().records > 1:
                    reason = f"only its {MAX_ARRAYS} longest arrays have numbers"
                    self._problems.add(source.name, reason)
        return [each for each in found if each.records > 1]

    def logs(self, sources: list[Input]) -> list[Statistics]:
        profile, failures = Profile(), errors.Errors(self._display)
        level_column = Column("level")
        profile.columns = [level_column]
        periods = times.Periods()
        for source in sources:
            for batch, lines in self._batches(self._lines(source)):
                levels: list[str | None] = []
                for data, line in zip(batch, lines, strict=True):
                    text = data.decode("utf-8", "replace")
                    if "\x1b" in text:
                        text = printable(text)  # a level is often in colour
                    stamp = times.stamp_of(text[:_PREFIX_CHARACTERS], is_anywhere=True)
                    if stamp:
                        periods.add(stamp)
                    mark = _LEVEL.search(text, 0, _PREFIX_CHARACTERS)
                    level = mark[mark.lastindex or 0] if mark else ""
                    levels.append(level.upper() or None)
                    if mark and level.lower() in errors.LEVELS:
                        message = text[mark.end() :].lstrip(' \t]:"|-')
                        failures.add(message, f"{source.name}:{line}", stamp)
                profile.add({level_column: levels}, lines, source.name)
        found = profile.statistics("log", _names(sources), self._display)
        found.timeline = periods.timeline()
        if undated := found.records - periods.total:
            found.notes.append(f"Lines without a time that could be read: {undated}.")
        failures.add_to(found)
        return [found]

    def _batches(self, items: Iterable[tuple[T, int, int]]) -> Iterator[tuple[list[T], list[int]]]:
        """From records with their lines and sizes."""
        records: list[T] = []
        lines: list[int] = []
        held = 0
        for record, line, size in items:
            records.append(record)
            lines.append(line)
            held += size
            if len(records) == _BATCH_RECORDS or held > _BATCH_BYTES:
                yield records, lines
                self._watch.advance(held)
                records, lines, held = [], [], 0
        if records:
            yield records, lines
        self._watch.advance(held)

    def _lines(self, source: Input) -> Iterator[tuple[bytes, int, int]]:
        with inputs.opened(source.path) as stream:
            for line, (data, size) in enumerate(lines_of(stream, 0, source.size), 1):
                if data is None:
                    self._problems.add(source.name, _TOO_LONG, line)
                elif data.strip():
                    yield data, line, size

    def _rows(self, source: Input, stream: BinaryIO) -> Iterator[tuple[list[str], int, int]]:
        shape, last = tables.shape_of(source), None
        for row in tables.body_of(stream, source.size, shape):
            cells = row.cells
            if cells is None:
                self._problems.add(source.name, _TOO_LONG, row.line)
            elif row.is_broken or is_blank(cells):
                continue
            elif cells == shape.names:
                self._problems.add(source.name, "the header again, which is not counted", row.line)
            elif row.end < source.size or not tables.is_torn(stream, row, shape):
                width = len(shape.names)
                if len(cells) < width or (len(cells) > width and not is_blank(cells[width:])):
                    reason = "more or fewer cells than columns, so they may be counted in others"
                    self._problems.add(source.name, reason, row.line)
                last = row
                yield cells, row.line, row.end - row.start
        if last and last.cells and re.match(SUM_LABEL, "".join(last.cells[:1])):
            self._problems.add(source.name, "it looks like a total, but counts as a row", last.line)

    def _decoded(
        self, source: Input, stream: BinaryIO, spans: Iterable[Span]
    ) -> Iterator[tuple[object, int, int]]:
        for span in spans:
            record = elements.record_at(stream, span)
            if record is fields.NOT_JSON:
                self._problems.add(source.name, "a value that the numbers cannot take", span.line)
            else:
                yield record, span.line, span.end - span.start


def _without_missing(cells: Iterable[str]) -> list[str | None]:
    return [None if cell in _MISSING else cell for cell in map(str.strip, cells)]


def _names(sources: list[Input]) -> list[str]:
    return [source.name for source in sources]


BY_KIND: dict[Kind, Callable[[Feeder, list[Input]], list[Statistics]]] = {
    "table": Feeder.tables,
    "json": Feeder.json,
    "jsonl": Feeder.json_lines,
    "log": Feeder.logs,
}
