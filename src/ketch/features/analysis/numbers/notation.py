"""Read a column's numbers in the way that its first ones are written."""

import re
from collections.abc import Iterable

from ketch.features.data.values import WITH_COMMA, WITH_POINT

_GAPS = " '\u2019\u00a0\u202f"
_POINT = str.maketrans("", "", f",{_GAPS}")
_COMMA = str.maketrans(",", ".", f".{_GAPS}")
# Codes, and ids that a float would round.
_NO_QUANTITY = re.compile(r"0\d+|[+-]?\d{16,}")
_CURRENCY = r"(?:US|[ACR])?\$|[€£¥₹₩₽]|USD|EUR|GBP|JPY|CHF|CAD|AUD|INR|CNY"
_UNIT = rf"{_CURRENCY}|%|[nuµm]?s|min|h|[kKMGT]?i?B|[mk]?g|[mck]?m|°[CF]"
_WITH_UNIT = re.compile(
    rf"(?P<sign>[+-]?)(?:(?P<before>{_CURRENCY})\s?)?(?P<digits>[+-]?[\d.,{_GAPS}]*\d)"
    rf"(?:\s?(?P<after>{_UNIT}))?"
)
_MAX_CHARACTERS = 40
# So that a sum of squares stays finite.
_LARGEST = 1e100


class Notation:
    def __init__(self, prefers_comma: bool) -> None:
        self.has_codes = False
        # Figures in several, as in 900ms and 2s, cannot be summed.
        self.units: set[str] = set()
        self._has_comma = prefers_comma
        self._is_settled = False
        self._doubtful = ""

    def settle(self, values: Iterable[str]) -> None:
        if self._is_settled:
            return
        balance = 0
        for value in values:
            if "," in value or "." in value:
                value, _ = _without_unit(value)
                point, comma = bool(WITH_POINT.fullmatch(value)), bool(WITH_COMMA.fullmatch(value))
                balance += comma - point
                if point and comma and ("," in value or self._has_comma):
                    self._doubtful = value
        if balance:
            self._has_comma, self._doubtful = balance > 0, ""
        self._is_settled = bool(balance or self._doubtful)

    def number(self, value: str) -> float | None:
        pattern, unit = WITH_COMMA if self._has_comma else WITH_POINT, ""
        if not pattern.fullmatch(value):
            value, unit = _without_unit(value)
            if not (unit and pattern.fullmatch(value)):
                return None
            self.units.add(unit)
        if _NO_QUANTITY.fullmatch(value):
            self.has_codes = True
            return None
        number = float(value.translate(_COMMA if self._has_comma else _POINT))
        return number if abs(number) < _LARGEST else None

    def doubt(self) -> str | None:
        if not self._doubtful:
            return None
        return f"assumed that {self._doubtful} means {self.number(self._doubtful)}"


def _without_unit(value: str) -> tuple[str, str]:
    found = _WITH_UNIT.fullmatch(value) if len(value) <= _MAX_CHARACTERS else None
    if found is None or (found["before"] and found["after"]):
        return value, ""
    return found["sign"] + found["digits"], found["before"] or found["after"] or ""
