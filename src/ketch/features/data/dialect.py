"""Work out how a table's cells are separated and quoted, from the start of its file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from ketch.features.data.problems import RefusalError
from ketch.features.data.request import Quotes
from ketch.features.data.values import WITH_COMMA

if TYPE_CHECKING:
    from _csv import Reader

# Where two fit equally well, the one that is rarer in ordinary text is meant.
_DELIMITERS = "\t;|,"
# The unit separator, for a file of one column, whose commas are part of its values.
NO_DELIMITER = "\x1f"
_SPELLED = {"tab": "\t", "\\t": "\t", "none": NO_DELIMITER}
_SNIFFED_ROWS = 500
SEP_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)


class Dialect(msgspec.Struct, frozen=True):
    delimiter: str
    quotes: Quotes = "double"
    skips_spaces: bool = False
    # Another delimiter that fits as well.
    rival: str = ""

    def reader(self, lines: Iterable[str], strict: bool = True) -> "Reader":
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar="'" if self.quotes == "single" else '"',
            quoting=csv.QUOTE_NONE if self.quotes == "none" else csv.QUOTE_MINIMAL,
            escapechar="\\" if self.quotes == "backslash" else None,
            skipinitialspace=self.skips_spaces,
            strict=strict,
        )


def name_of(delimiter: str) -> str:
    return {"\t": "tab", NO_DELIMITER: "none"}.get(delimiter, f'"{delimiter}"')


def is_blank(cells: list[str]) -> bool:
    # Old Windows programs end a file with Ctrl-Z.
    return not "".join(cells).strip().strip("\x1a")


def sniff(head: str, delimiter: str, quotes: Quotes | None) -> Dialect:
    delimiter = _SPELLED.get(delimiter.lower(), delimiter)
    if len(delimiter) > 1 or delimiter in ('"', "'", "\\", "\r", "\n"):
        reason = "delimiter must be tab, none, or one character that is no quote or line break."
        raise RefusalError("bad_argument", reason)
    if declared := SEP_LINE.match(head):
        delimiter, head = delimiter or declared[1], head[declared.end() :]
    if delimiter:
        return _with_quoting(head, delimiter, quotes)
    candidates = [_with_quoting(head, each, quotes) for each in _DELIMITERS if each in head]
    fits = {each: fit for each in candidates if (fit := _fit(head, each))}
    if not fits:
        has_commas = any(len(row) > 1 for row in _rows(head, Dialect(",")))
        return Dialect(NO_DELIMITER if has_commas else ",", quotes or "double")
    best, *others = sorted(fits, key=fits.__getitem__, reverse=True)
    is_tied = others and fits[others[0]].score == fits[best].score
    return replace(best, rival=others[0].delimiter) if is_tied else best


def _rows(head: str, dialect: Dialect) -> list[list[str]]:
    reader = dialect.reader(io.StringIO(head, newline=""), strict=False)
    return list(islice((row for row in reader if not is_blank(row)), _SNIFFED_ROWS))


def _quotes_fit(head: str, dialect: Dialect) -> bool:
    try:
        for _ in islice(dialect.reader(io.StringIO(head, newline="")), _SNIFFED_ROWS):
            continue
    except csv.Error as error:
        return "end of data" in str(error)  # the head may stop inside a cell
    return True


def _with_quoting(head: str, delimiter: str, quotes: Quotes | None) -> Dialect:
    plain = Dialect(delimiter, quotes or "double")
    rows = _rows(head, plain)
    later_cells = [cell for row in rows for cell in row[1:] if cell]
    if sum(cell.startswith(" ") for cell in later_cells) > len(later_cells) * 0.75:
        plain = replace(plain, skips_spaces=True)
    elif f'{delimiter} "' in head:
        spaced = replace(plain, skips_spaces=True)
        if len(_widths(_rows(head, spaced))) < len(_widths(rows)):
            plain = spaced
    if quotes is not None:
        return plain
    if _has_single_quotes(head, plain):
        return replace(plain, quotes="single")
    if _quotes_fit(head, plain):
        return plain
    escaped, unquoted = replace(plain, quotes="backslash"), replace(plain, quotes="none")
    if '\\"' in head and _quotes_fit(head, escaped):
        return escaped
    # Most programs that write tabs never quote, so a quote there is an ordinary character.
    if delimiter == "\t" and len(_widths(_rows(head, unquoted))) == 1:
        return unquoted
    return plain


def _has_single_quotes(head: str, dialect: Dialect) -> bool:
    edge = re.escape(dialect.delimiter)
    quoted = re.findall(rf"(?:^|[\r\n{edge}]) ?'[^'\r\n]*'(?=[\r\n{edge}]|$)", head)
    if not quoted or re.search(rf'(?:^|[\r\n{edge}])"', head):
        return False
    single = replace(dialect, quotes="single")
    if not _quotes_fit(head, single):
        return False
    rows = _rows(head, single)
    return len(quoted) >= len(rows) or len(_widths(rows)) < len(_widths(_rows(head, dialect)))


def _widths(rows: list[list[str]]) -> Counter[int]:
    return Counter(map(len, rows))


class _Fit(msgspec.Struct, frozen=True, order=True):
    score: float
    width: int


def _fit(head: str, dialect: Dialect) -> _Fit | None:
    """None if the delimiter makes no table of the text."""
    rows = _rows(head, dialect)
    split = [row for row in rows if len(row) > 1]
    if not split or _is_one_column(rows, dialect):
        return None
    width, alike = _widths(split).most_common(1)[0]
    score = (len(split) + alike) / len(rows) + _quotes_fit(head, dialect)
    if dialect.delimiter != ",":
        with_comma = [cell for row in split for cell in row if "," in cell]
        numbers = sum(bool(WITH_COMMA.fullmatch(cell.strip(" %€"))) for cell in with_comma)
        score += numbers * 2 > len(with_comma)  # the commas are decimal marks
    return _Fit(score, width)


def _is_one_column(rows: list[list[str]], dialect: Dialect) -> bool:
    """Whether the lone cell that starts the file is a column's name, and not a title."""
    if len(rows[0]) > 1:
        return False
    body = rows[next(at for at, row in enumerate(rows) if len(row) > 1) :]
    split = sum(len(row) > 1 for row in body)
    if split < 2 or split * 2 <= len(body):
        return True
    return dialect.delimiter == "," and all(WITH_COMMA.fullmatch(",".join(row)) for row in body)
