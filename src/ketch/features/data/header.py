"""Find a table's header among its first rows, and name its columns."""

import re
from collections import Counter

import msgspec

from ketch.features.data.problems import Position, RefusalError
from ketch.features.data.values import kind_of

_MAX_NOTES = 100
_COMPARED_ROWS = 30
_COMPARED_COLUMNS = 200
_YEAR = r"(19|20)\d\d"
# Values that kind_of takes for text, but that nobody names a column by.
_NO_LABEL = re.compile(r"\S+@\S+\.\w+|https?://\S+|[$€£(-]* ?\d[\d.,' ]*[%€)]?")


class Record(msgspec.Struct, frozen=True):
    line: int
    cells: list[str]
    follows_gap: bool = False

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())

    @property
    def extent(self) -> int:
        """Its length without the empty cells at its end."""
        extent = len(self.cells)
        while extent and not self.cells[extent - 1].strip():
            extent -= 1
        return extent


class Layout(msgspec.Struct, frozen=True):
    notes: list[Record]
    header: Record | None
    body: list[Record]
    # Only text lies under the header, so nothing shows that it is not a row.
    is_assumed: bool = False

    def names(self) -> list[str]:
        """One for each column, and no two alike."""
        written = self.header.cells if self.header else []
        extents = [record.extent for record in self.body]
        if self.header is None:
            room = _usual([len(record.cells) for record in self.body])
            width = min(room, max(extents, default=0))
        else:
            width = max(self.header.extent, min(len(written), max(extents, default=0)))
        labels = [" ".join(cell.split()) for cell in written[:width]] or [""] * width
        taken = set(labels)
        uses: Counter[str] = Counter()
        names = []
        for number, label in enumerate(labels, 1):
            uses[label] += 1
            name = label
            if not label or uses[label] > 1:
                name = f"{label}_{uses[label]}" if label else f"column{number}"
                while name in taken:
                    name += "_"
                taken.add(name)
            names.append(name)
        return names


def lay_out(records: list[Record], header_line: int | None) -> Layout:
    if header_line == 0:
        return Layout([], None, records)
    if header_line is not None:
        for at, record in enumerate(records):
            if record.line == header_line:
                return Layout(records[:at], record, records[at + 1 :])
        reason = "no row starts there, among the file's first. Pass another header."
        raise RefusalError("bad_argument", reason, Position(header_line))
    start = _evident_header(records)
    if start is None:
        start = _past_notes(records)
    notes, first, below = records[:start], records[start], records[start + 1 :]
    if _contrasts(first, below) or _is_years(first, below):
        return Layout(notes, first, below)
    if _is_labels(first):
        return Layout(notes, first, below, is_assumed=bool(below))
    return Layout(notes, None, records[start:])


def _usual(sizes: list[int]) -> int:
    counts = Counter(sizes)
    return max(counts, key=lambda size: (counts[size], size), default=0)


def _family(cell: str) -> str:
    kind = kind_of(cell)
    if kind in ("integer", "decimal", "zero_padded"):
        return "figure"
    if kind == "text" and len(cell) < 500 and _NO_LABEL.fullmatch(cell.strip()):
        return "figure"
    return "empty" if kind == "null" else kind


def _is_labels(record: Record) -> bool:
    return all(_family(cell) in ("text", "empty") for cell in record.cells[:_COMPARED_COLUMNS])


def _contrasts(record: Record, below: list[Record]) -> bool:
    """Whether more of its cells differ in kind from typed columns below than are like them."""
    balance = 0
    for at, cell in enumerate(record.cells[:_COMPARED_COLUMNS]):
        column = [each.cells[at] for each in below[:_COMPARED_ROWS] if at < len(each.cells)]
        families = Counter(family for family in map(_family, column) if family != "empty")
        usual = max(families, key=families.__getitem__, default="text")
        own = _family(cell)
        if usual != "text" and own != "empty":
            is_year = re.fullmatch(_YEAR, cell.strip())
            balance += 1 if own != usual else 0 if is_year else -1
    return balance > 0


def _is_years(record: Record, below: list[Record]) -> bool:
    """As in `country,2023,2024`."""

    def years(each: Record) -> list[str]:
        return [cell for cell in each.cells if re.fullmatch(_YEAR, cell.strip())]

    figures = [cell for cell in record.cells if _family(cell) == "figure"]
    if not figures or not below or years(record) != figures:
        return False
    return all(len(years(each)) < len(figures) for each in below[:_COMPARED_ROWS])


def _is_comment(record: Record) -> bool:
    return re.match(r"(#|//)\s*\S", record.cells[0]) is not None


def _evident_header(records: list[Record]) -> int | None:
    """Labels over typed columns, with only thinner rows or comments above."""
    width = _usual([record.extent for record in records])
    thickest = 0
    found = None
    for at, record in enumerate(records[:_MAX_NOTES]):
        is_candidate = record.filled > thickest and record.filled * 2 > width
        below = records[at + 1 : at + 1 + _COMPARED_ROWS]
        if is_candidate and _is_labels(record):
            if _contrasts(record, below):
                found = at
        elif is_candidate and record.follows_gap and _is_years(record, below):
            found = at
        elif found is not None:
            break
        if not _is_comment(record):
            thickest = max(thickest, record.filled)
    return found


def _past_notes(records: list[Record]) -> int:
    """The first row after titles, comments, and a narrow block that an empty row sets off."""
    width = _usual([record.extent for record in records if record.filled > 1])
    start = 0
    for at, record in enumerate(records[: min(_MAX_NOTES, len(records) - 1)]):
        following = records[at + 1]
        if _is_comment(record) and len(record.cells) != len(following.cells):
            start = at + 1
            continue
        if record.extent >= width:
            break
        is_title = record.filled == 1 and at == start and _family(record.cells[0]) != "figure"
        # `name,` above `Ann,3` is a header with a blank, and not a title.
        could_be_header = len(record.cells) == width == 2 and not _is_labels(following)
        names_columns = _is_labels(following) or _is_years(following, records[at + 2 :])
        is_set_off = following.follows_gap and following.filled >= width and names_columns
        if is_set_off or (is_title and (following.follows_gap or not could_be_header)):
            start = at + 1
    return start
