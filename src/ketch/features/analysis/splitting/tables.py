"""CSV and TSV: whole records under the header, each with its line in a first column."""

import csv
import io
import re
import threading
from collections.abc import Iterable, Iterator
from functools import partial
from typing import BinaryIO

import msgspec

from ketch.engine.secrets import Secrets
from ketch.features.analysis.inputs import Input
from ketch.features.analysis.splitting import text
from ketch.features.analysis.splitting.spans import (
    MAX_RECORD_BYTES,
    TORN,
    Cut,
    Excerpt,
    Job,
    Span,
    lines_of,
    packed,
)
from ketch.features.data.dialect import NO_DELIMITER, Dialect, is_blank
from ketch.features.data.problems import RefusalError
from ketch.features.data.request import DataParameters
from ketch.features.data.source import opened
from ketch.features.data.table import Table
from ketch.text import byte_length, first_bytes

_SECRET_LABEL = re.compile(r"secret|token|passw|key", re.IGNORECASE)
_MAX_NOTES_BYTES = 1000


class Shape(msgspec.Struct, frozen=True):
    dialect: Dialect
    names: list[str]
    # Where the first row starts.
    line: int
    # Titles and comments above the header.
    notes: list[str]


class Row(msgspec.Struct, gc=False):
    start: int
    end: int
    line: int
    last_line: int
    # None if it is too long to hold.
    cells: list[str] | None
    is_plain: bool = True
    # Its quotes do not pair up, so its one cell is the whole line.
    is_broken: bool = False


def shape_of(source: Input) -> Shape:
    """Raises RefusalError if it is no table."""
    with opened(source.path, "utf-8", threading.Event()) as file:
        has_tabs = source.path.suffix.lower() in (".tsv", ".tab") and "\t" in file.head
        table = Table(file, DataParameters("inspect", source.name), "\t" if has_tabs else "")
    layout = table.layout
    if not layout.body:
        raise RefusalError("empty", "no row can be read under the header.")
    notes = [" ".join(record.cells).strip() for record in layout.notes]
    return Shape(table.dialect, table.names, layout.body[0].line, notes)


def body_of(stream: BinaryIO, size: int, shape: Shape) -> Iterator[Row]:
    lines = zip(range(1, shape.line), lines_of(stream, 0, size), strict=False)
    start = sum(length for _, (_, length) in lines)
    return _rows(stream, start, size, shape.line, shape.dialect)


def split(job: Job) -> Iterator[Cut]:
    try:
        shape = shape_of(job.source)
    except RefusalError as refusal:
        job.problems.add(job.source.name, f"read as text and in no number ({refusal.summary})")
        yield from text.prose(job)
        return
    notes = first_bytes("\n".join([*shape.notes, ""]), min(job.room // 8, _MAX_NOTES_BYTES))
    context = "Above the table:\n" + notes.rpartition("\n")[0] if "\n" in notes else ""
    heading = _written(shape, [["line", *shape.names]])
    header = byte_length(heading)
    if header > job.room // 2:
        job.problems.add(job.source.name, "read as text, as its header would fill the window")
        yield from text.prose(job)
        return
    spans = packed(job, _records(job, shape), job.room - header - byte_length(context))
    with_header = (msgspec.structs.replace(span, cost=span.cost + header) for span in spans)
    yield Cut(with_header, partial(_render, shape), context, heading)
    # Cut off from its header, a secret that only its column's name gives away would be shown.
    while job.oversized and any(map(_SECRET_LABEL.search, shape.names)):
        job.complain(f"{text.TOO_LARGE}, so no model read it", job.oversized.pop(0).line)


def _records(job: Job, shape: Shape) -> Iterator[Span]:
    extra = text.margin(job) + 2  # a lone column may need quotes
    for row in body_of(job.stream, job.source.size, shape):
        cost = row.end - row.start
        if row.cells and not row.is_plain:
            cost = byte_length(_written(shape, [row.cells]))
        if row.end == job.source.size and is_torn(job.stream, row, shape):
            job.complain(f"{TORN}, so the numbers leave it out", row.line)
        elif row.is_broken:
            job.complain("quotes that do not pair up, so the numbers leave the row out", row.line)
        yield Span(row.start, row.end, row.line, row.last_line, cost + extra)


def is_torn(stream: BinaryIO, last: Row, shape: Shape) -> bool:
    stream.seek(last.end - 1)
    if stream.read(1) == b"\n" or not last.cells or is_blank(last.cells):
        return False
    return last.is_broken or len(last.cells) < len(shape.names)


def _rows(stream: BinaryIO, start: int, end: int, line: int, dialect: Dialect) -> Iterator[Row]:
    marks = {"single": "'", "backslash": r"\\"}.get(dialect.quotes, "")
    needs_parser = re.compile(rf'["\r{marks}]').search
    lines = lines_of(stream, start, end)
    while found := next(lines, None):
        data, size = found
        plain = "" if data is None else data.decode("utf-8", "replace").rstrip("\r\n")
        row = Row(start, start + size, line, line, None)
        if data is not None and not needs_parser(plain):
            row.cells = plain.split(dialect.delimiter)
        elif data is not None:
            row.is_plain = False
            try:
                row.cells = next(dialect.reader(_lines_of_row(row, data, lines)))
            except csv.Error:
                row = Row(start, start + size, line, line, [plain], False, is_broken=True)
                lines = lines_of(stream, row.end, end)
        yield row
        start, line = row.end, row.last_line + 1


def _lines_of_row(
    row: Row, first: bytes, more: Iterator[tuple[bytes | None, int]]
) -> Iterator[str]:
    """The row grows by each line that the parser takes."""
    yield first.decode("utf-8", "replace")
    for data, size in more:
        if data is None or row.end - row.start + size > MAX_RECORD_BYTES:
            return
        row.end += size
        row.last_line += 1
        yield data.decode("utf-8", "replace")


def _render(shape: Shape, span: Span, excerpt: Excerpt, secrets: Secrets) -> str:
    data = excerpt.text.encode()
    labels = {at: name for at, name in enumerate(shape.names) if _SECRET_LABEL.search(name)}
    rows = [["line", *shape.names]]
    for row in _rows(io.BytesIO(data), 0, len(data), span.line, shape.dialect):
        if row.cells and not is_blank(row.cells):
            # Some secrets are known only by the name of their column.
            cells = [
                secrets.redact_part(f"{labels[at]}: ", cell, "") if at in labels else cell
                for at, cell in enumerate(row.cells)
            ]
            rows.append([str(row.line), *cells])
    return _written(shape, rows).removesuffix("\n")


def _written(shape: Shape, rows: Iterable[list[str]]) -> str:
    delimiter = shape.dialect.delimiter.replace(NO_DELIMITER, ",")
    lines = []
    for row in rows:
        output = io.StringIO()
        # The usual line end is what makes it quote a cell that holds a lone return.
        csv.writer(output, delimiter=delimiter).writerow(row)
        lines.append(output.getvalue().removesuffix("\r\n") + "\n")
    return "".join(lines)
