"""Inspect, select from and validate a table."""

import csv
import io
import re
from collections.abc import Iterable

from ketch.features.data import dialect
from ketch.features.data.formats import Format
from ketch.features.data.header import Record
from ketch.features.data.problems import RefusalError
from ketch.features.data.request import DataParameters
from ketch.features.data.showing import NAME_WIDTH, Display, Page, heading, verdict
from ketch.features.data.source import Source
from ketch.features.data.table import Table
from ketch.features.data.values import Profile, kind_of
from ketch.text import byte_length, counted, did_you_mean

SAMPLED_CELLS = 300_000
_SHOWN_COLUMNS = 80
_NAMED_COLUMNS = 300
SUM_LABEL = r"(?i)\s*(grand )?(totals?|sum|summe|gesamt)\b"


def report(
    given: DataParameters, source: Source, display: Display, chosen: Format | None
) -> list[str]:
    if given.pointer:
        raise RefusalError("bad_argument", "pointer is for JSON. Use columns, offset and limit.")
    has_tabs = chosen == "tsv" and (given.format == "tsv" or "\t" in source.head)
    table = Table(source, given, given.delimiter or ("\t" if has_tabs else ""))
    if chosen is None and len(table.names) < 2 and not given.delimiter:
        reason = "neither its name nor its content shows a table or JSON. Pass format."
        raise RefusalError("unknown_format", reason)
    reporter = _Reporter(given, source, display, table)
    operations = {
        "inspect": reporter.inspect,
        "select": reporter.select,
        "validate": reporter.validate,
    }
    return operations[given.op]()


class _Reporter:
    def __init__(
        self, given: DataParameters, source: Source, display: Display, table: Table
    ) -> None:
        self._given = given
        self._source = source
        self._display = display
        self._table = table
        self._names = table.names
        everything = range(min(len(self._names), _SHOWN_COLUMNS))
        self._chosen = [self._index_of(name) for name in given.columns] or list(everything)

    def inspect(self) -> list[str]:
        profiles = {at: Profile() for at in self._chosen}
        sample_size = max(SAMPLED_CELLS // len(profiles), 1)
        count, last = 0, None
        for count, last in enumerate(self._table.rows(), 1):
            if count <= sample_size:
                _add_to(profiles, last.cells)
        basis = "exact" if count <= sample_size else f"sampled from the first {sample_size} rows"
        lines = [*self._overview(count, last), *self._source.flaws.lines(), f"Columns ({basis}):"]
        point_may_group = self._table.dialect.delimiter == ";"
        for at, profile in profiles.items():
            description = profile.describe(self._display, self._names[at], point_may_group)
            lines.append(f"{self._name(at)}: {description}")
        if not self._given.columns and len(self._names) > _SHOWN_COLUMNS:
            lines.append(f"More, to ask for in columns: {self._listed(_SHOWN_COLUMNS)}")
        return lines

    def validate(self) -> list[str]:
        count, last = 0, None
        for record in self._table.rows():
            count, last = count + 1, record
        return [*verdict(self._source.flaws.lines()), *self._overview(count, last)]

    def select(self) -> list[str]:
        names = _as_csv(map(self._name, self._chosen))
        page = Page(self._given, self._source, self._display.room - byte_length(names), "row")
        reached_end, record = False, None
        try:
            for record in self._table.rows():
                if page.wants_next():
                    page.add(self._row(record))
                elif page.has_seen_enough:
                    break
            else:
                reached_end = True
        except RefusalError as refusal:
            page.stop_at(refusal)
        lines = [names, *page.lines, page.footer(reached_end), *self._guesses()]
        if reached_end:
            lines += self._footer_warning(record)
        if self._source.is_guessed:
            lines.append(f"Read as {self._source.encoding}.")
        if not self._given.columns and len(self._names) > _SHOWN_COLUMNS:
            lines.append(f"Only {_SHOWN_COLUMNS} of {len(self._names)} columns. Pass columns.")
        return [*lines, *self._source.flaws.lines()]

    def _row(self, record: Record) -> str:
        cells, width = record.cells, self._display.cell_width(self._given)
        shown = [
            self._display.text(cells[at], width, self._names[at]) if at < len(cells) else ""
            for at in self._chosen
        ]
        if not self._given.columns and len(self._names) <= _SHOWN_COLUMNS:
            surplus = cells[len(self._names) : record.extent][:_SHOWN_COLUMNS]
            shown += [self._display.text(cell, width) for cell in surplus]
        return _as_csv(shown)

    def _overview(self, count: int, last: Record | None) -> list[str]:
        table = self._table
        delimiter, header = table.dialect.delimiter, table.layout.header
        details = [] if delimiter in ",\t" else [f"delimiter {dialect.name_of(delimiter)}"]
        if header is not None:
            details.append(f"header on line {header.line}")
        size = f"{counted(count, 'row')}, {counted(len(self._names), 'column')} (exact)"
        if table.empty_rows:
            size += f", not counting {counted(table.empty_rows, 'empty row')}"
        kind = "TSV" if delimiter == "\t" else "CSV"
        lines = [heading(kind, self._source, *details), size, *self._guesses()]
        if renamed := self._renamed():
            lines.append(f"Blank or repeated names became: {renamed}")
        if (spanning := table.multiline_rows).count:
            first = spanning.places[0]
            lines.append(f"Line breaks in cells: {counted(spanning.count, 'row')}, from {first}.")
        return lines + self._footer_warning(last)

    def _footer_warning(self, last: Record | None) -> list[str]:
        if last is None or len(self._names) == 1:
            return []
        is_lone = last.filled == 1 and kind_of(last.cells[0]) == "text"
        if is_lone or re.match(SUM_LABEL, last.cells[0]):
            return [f"Line {last.line} is counted, but may be a footer: {self._quoted(last)}"]
        return []

    def _guesses(self) -> list[str]:
        """Every choice that could be wrong, with the argument that overrules it."""
        layout, found = self._table.layout, self._table.dialect
        lines = []
        if self._given.header is None:
            if layout.notes:
                skipped = f"Skipped {counted(len(layout.notes), 'row')} above the table"
                lines.append(f"{skipped} (else pass header): {self._quoted(layout.notes[0])}")
            if layout.header is None:
                lines.append(f"No header found (else pass header={layout.body[0].line}).")
            elif layout.is_assumed:
                lines.append(f"Line {layout.header.line} is taken as the header (else header=0).")
        if found.rival:
            used, rival = dialect.name_of(found.delimiter), dialect.name_of(found.rival)
            lines.append(f"Split at {used}, but {rival} fits too (pass delimiter).")
        if found.delimiter == dialect.NO_DELIMITER and not self._given.delimiter:
            lines.append("Read as one column, commas included (else pass delimiter).")
        if found.quotes != "double" and self._given.quotes is None:
            lines.append(f"Read with quotes={found.quotes}.")
        return lines

    def _renamed(self) -> str:
        header = self._table.layout.header
        written = [" ".join(cell.split()) for cell in header.cells] if header else []
        pairs = enumerate(zip(written, self._names, strict=False))
        changed = [at for at, (before, after) in pairs if before != after]
        return ", ".join(map(self._name, changed[:10])) + (", …" if len(changed) > 10 else "")

    def _quoted(self, record: Record) -> str:
        text = self._table.dialect.delimiter.join(record.cells[: record.extent])
        return " ".join(self._display.text(text, NAME_WIDTH).split())

    def _name(self, at: int) -> str:
        return self._display.text(self._names[at], NAME_WIDTH)

    def _listed(self, start: int) -> str:
        shown = range(start, min(len(self._names), start + _NAMED_COLUMNS))
        more = len(self._names) - shown.stop
        return ", ".join(map(self._name, shown)) + (f" and {more} more" if more else "")

    def _index_of(self, name: str) -> int:
        """By its name, else by that in another case, else by its number from 1."""
        if name in self._names:
            return self._names.index(name)
        wanted = " ".join(name.split()).casefold()
        alike = [at for at, each in enumerate(self._names) if each.casefold() == wanted]
        if len(alike) == 1:
            return alike[0]
        numbered = re.fullmatch(r"column([1-9]\d{0,5})", wanted)
        if numbered and int(numbered[1]) <= len(self._names):
            return int(numbered[1]) - 1
        known = map(self._name, range(min(len(self._names), _NAMED_COLUMNS)))
        reason = f"there is no {name}.{did_you_mean(name, known)} Columns: {self._listed(0)}"
        raise RefusalError("unknown_column", " ".join([reason, *self._guesses()]))


def _add_to(profiles: dict[int, Profile], cells: list[str]) -> None:
    for at, profile in profiles.items():
        cell = cells[at] if at < len(cells) else ""
        kind = kind_of(cell)
        profile.add(kind, None if kind == "empty" else cell)


def _as_csv(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue().removesuffix("\r\n")
