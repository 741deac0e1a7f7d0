"""Describe the values of one column. They stay text, and are only compared as numbers."""

import re
from collections import Counter
from collections.abc import Callable
from decimal import Decimal

from ketch.features.data.showing import SECRET_MARGIN, Clipped, Display

_EXAMPLE_WIDTH = 40
_EXAMPLES = 3
_LISTED_VALUES = 6
# Longer values are told apart by their hash, so that a sample stays small.
_LONGEST_KEPT = 100

_EXPONENT = r"(?:[eE][+-]?\d{1,9})?"
_GAPS = " '\u2019\u00a0\u202f"


def _number(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group_mark}{_GAPS}]\d{{3}})+)"
    fraction = rf"[{decimal_mark}]\d+"
    return re.compile(rf"[+-]?(?:{whole}(?:{fraction})?|{fraction}){_EXPONENT}", re.ASCII)


WITH_POINT = _number(".", ",")
WITH_COMMA = _number(",", ".")
_ISO_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[AP]M|Z|UTC|[+-]\d\d:?\d\d)?"
_DATE = rf"(?:{_ISO_DATE}|\d{{4}}/\d\d?/\d\d?|\d\d?[./-]\d\d?[./-]\d{{4}}|\d\d?/\d\d?/\d\d)"
_KINDS = re.compile(
    r"(?P<zero_padded>0\d+)|(?P<integer>[+-]?\d+)"
    rf"|(?P<decimal>{WITH_POINT.pattern}|{WITH_COMMA.pattern})"
    rf"|(?P<date>{_DATE}(?:[T ]{_TIME})?)|(?P<time>{_TIME})"
    r"|(?P<boolean>(?i:true|false))|(?P<null>(?i:null|nan|none|#?n/a)|NA|\\N|-)",
    re.ASCII,
)
_NUMERIC = ("integer", "decimal")


def kind_of(cell: str) -> str:
    cell = cell.strip()
    if not cell:
        return "empty"
    found = _KINDS.fullmatch(cell)
    return (found and found.lastgroup) or "text"


class Profile:
    def __init__(self) -> None:
        self.kinds: Counter[str] = Counter()
        self._short: dict[tuple[str, str], None] = {}
        self._long: set[int] = set()
        self._first_long: list[str] = []

    def add(self, kind: str, value: str | None = None) -> None:
        self.kinds[kind] += 1
        if value is None:
            return
        if len(value) <= _LONGEST_KEPT:
            self._short[kind, value] = None
            return
        self._long.add(hash(value))
        if not self._first_long:
            start = Clipped(value[: _EXAMPLE_WIDTH + SECRET_MARGIN])
            start.length = value.length if isinstance(value, Clipped) else len(value)
            self._first_long.append(start)

    def describe(self, display: Display, label: str, point_may_group: bool = False) -> str:
        def show(value: str) -> str:
            return display.text(value, _EXAMPLE_WIDTH, label).translate({10: "\\n", 13: "\\r"})

        kinds = self.kinds.most_common()
        counts = ", ".join(f"{kind} {count}" for kind, count in kinds)
        parts = [kinds[0][0] if len(kinds) == 1 else counts or "no values"]
        distinct = len(self._short) + len(self._long)
        if distinct > 1:
            parts.append(f"{distinct} distinct")
        ranged: tuple[str, ...] = ()
        # Codes have no range, and a value too long to keep may lie outside any.
        if (numbers := self._of(*_NUMERIC)) and not (self.kinds["zero_padded"] or self._long):
            parts.append(_range(numbers, point_may_group, show))
            ranged += _NUMERIC
        dates = self._of("date")
        if dates and all(re.match(_ISO_DATE, date) for date in dates):
            parts.append(_span(show(min(dates)), show(max(dates))))
            ranged += ("date",)
        others = [value for kind, value in self._short if kind not in ranged] + self._first_long
        if len(others) > _LISTED_VALUES or len(self._long) > 1:
            parts.append("e.g. " + " | ".join(map(show, others[:_EXAMPLES])))
        elif others:
            parts.append(" | ".join(map(show, others)))
        return "; ".join(parts)

    def _of(self, *kinds: str) -> list[str]:
        return [value.strip() for kind, value in self._short if kind in kinds]


def _span(least: str, most: str) -> str:
    return least if least == most else f"{least} to {most}"


def _range(numbers: list[str], point_may_group: bool, show: Callable[[str], str]) -> str:
    """The whole column decides what a comma means. If it cannot, no range is given."""
    fits_point = all(map(WITH_POINT.fullmatch, numbers))
    fits_comma = all(map(WITH_COMMA.fullmatch, numbers))
    if not fits_point and not fits_comma:
        return "no range, as the numbers are written in several ways"
    if fits_point and fits_comma:
        doubtful = (each for each in numbers if "," in each or (point_may_group and "." in each))
        if example := next(doubtful, None):
            return f"no range, as {show(example)} may have decimals or thousands"
    if fits_point:
        plain = str.maketrans("", "", f",{_GAPS}")
    else:
        plain = str.maketrans(",", ".", f".{_GAPS}")

    def size(number: str) -> Decimal:
        return Decimal(number.translate(plain))

    span = _span(show(min(numbers, key=size)), show(max(numbers, key=size)))
    return span if fits_point else f"{span} (decimal comma)"
