"""Stream the rows of a CSV or TSV file."""

import csv
import io
from collections.abc import Iterator
from itertools import chain

from ketch.features.data import dialect
from ketch.features.data.header import Record, lay_out
from ketch.features.data.problems import Flaw, Position, RefusalError
from ketch.features.data.request import DataParameters
from ketch.features.data.source import CHUNK_BYTES, Source

MAX_ROW_CHARACTERS = 4_000_000
MAX_COLUMNS = 100_000
_OPENING_ROWS = 1000
_OPENING_CHARACTERS = 1_000_000

# The module's limit holds for the whole process, so it is only ever raised. Ours comes first.
csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS + 4 * CHUNK_BYTES))


class Table:
    def __init__(self, source: Source, given: DataParameters, delimiter: str) -> None:
        self._source = source
        head = source.head
        if not source.head_is_all:
            head = head[: _after_last_break(head)] or head
        self.dialect = dialect.sniff(head, delimiter, given.quotes)
        # Where the row that is being read starts.
        self._line = 1
        self.empty_rows = 0
        self.multiline_rows = Flaw()
        self._records = self._read()
        # A fault among the opening rows is raised only once the rows before it are used up.
        self._postponed: RefusalError | None = None
        self.layout = lay_out(self._opening(), given.header)
        self.names = self.layout.names()

    def rows(self) -> Iterator[Record]:
        """Each row under the header that is not empty."""
        width, flaws = len(self.names), self._source.flaws
        header = self.layout.header.cells if self.layout.header else None
        for record in chain(self.layout.body, self._records):
            cells = record.cells
            if len(cells) < width:
                flaws["short_row"].add(Position(record.line))
            elif len(cells) > width and not dialect.is_blank(cells[width:]):
                flaws["long_row"].add(Position(record.line))
            elif cells == header:
                flaws["repeated_header"].add(Position(record.line))
            yield record
        if self._postponed is not None:
            raise self._postponed

    def _opening(self) -> list[Record]:
        records: list[Record] = []
        characters = 0
        try:
            for record in self._records:
                records.append(record)
                characters += len(record.cells) + sum(map(len, record.cells))
                is_enough = len(records) >= _OPENING_ROWS or characters > _OPENING_CHARACTERS
                if is_enough and len(records) > 1:
                    break
        except RefusalError as refusal:
            if not records:
                raise
            self._postponed = refusal
        if not records:
            raise RefusalError("empty", "the file has only empty rows.")
        return records

    def _read(self) -> Iterator[Record]:
        lines = chain.from_iterable(self._blocks())
        skipped = 0
        if dialect.SEP_LINE.match(self._source.head):
            next(lines)
            skipped = 1
            self._line = 2
        reader = self.dialect.reader(lines)
        follows_gap = False
        try:
            for cells in reader:
                line, self._line = self._line, reader.line_num + skipped + 1
                if len(cells) > MAX_COLUMNS:
                    reason = f"the row has {len(cells)} cells, and the limit is {MAX_COLUMNS}."
                    raise RefusalError("too_wide", reason, Position(line))
                # The first cell settles it for most rows, which is much quicker.
                if not (cells and cells[0][:1].isalnum()) and dialect.is_blank(cells):
                    self.empty_rows += 1
                    follows_gap = True
                    continue
                if self._line - line > 1:
                    self.multiline_rows.add(Position(line))
                yield Record(line, cells, follows_gap)
                follows_gap = False
        except csv.Error as error:
            raise self._bad_quote(str(error), reader.line_num + skipped) from error

    def _blocks(self) -> Iterator[io.StringIO]:
        """Whole lines. It refuses a row that is too long before that fills the memory."""
        held = ""
        row_line, row_characters = 0, 0
        for chunk in self._source.chunks():
            if row_line != self._line:
                row_line, row_characters = self._line, 0
            if max(row_characters, len(held)) > MAX_ROW_CHARACTERS:
                raise self._too_long(is_one_line=len(held) >= row_characters)
            row_characters += len(chunk)
            held += chunk
            end = _after_last_break(held)
            yield io.StringIO(held[:end], newline="")
            held = held[end:]
        yield io.StringIO(held, newline="")

    def _too_long(self, is_one_line: bool) -> RefusalError:
        limit = f"{MAX_ROW_CHARACTERS:,} characters"
        if is_one_line:
            return RefusalError("too_long", f"the line is over {limit}.", Position(self._line))
        reason = f"a quote in this row is still open after {limit}."
        return RefusalError("unclosed_quote", reason, Position(self._line))

    def _bad_quote(self, complaint: str, last_line: int) -> RefusalError:
        cure = "Mend it, or pass quotes=none if quotes are ordinary characters here."
        start = Position(self._line)
        if "end of data" in complaint:
            reason = f"a quote in this row is never closed. {cure}"
            return RefusalError("unclosed_quote", reason, start)
        if last_line > self._line:
            reason = f"a quote in this row runs on to a stray one on line {last_line}. {cure}"
            return RefusalError("bad_quote", reason, start)
        return RefusalError("bad_quote", f"text follows a closing quote. {cure}", start)


def _after_last_break(text: str) -> int:
    """A return at the very end may be the first half of a CRLF."""
    return max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
