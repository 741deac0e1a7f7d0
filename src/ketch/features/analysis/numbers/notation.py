"""Read a column's numbers in the way that its first ones are written."""

import re
from collections.abc import Iterable

from ketch.features.data.values import WITH_COMMA, WITH_POINT

_GAPS = " '\u2019\u00a0\u202f"
_POINT = str.maketrans("", "", f",{_GAPS}")
_COMMA = str.maketrans(",", ".", f".{_GAPS}")
# Codes, and ids that a float would round.
_NO_QUANTITY = re.compile(r"0\d+|[+-]?\d{16,}")
# So that a sum of squares stays finite.
_LARGEST = 1e100


class Notation:
    def __init__(self, prefers_comma: bool) -> None:
        self.has_codes = False
        self._has_comma = prefers_comma
        self._is_settled = False
        self._doubtful = ""

    def settle(self, values: Iterable[str]) -> None:
        if self._is_settled:
            return
        balance = 0
        for value in values:
            if "," in value or "." in value:
                point, comma = bool(WITH_POINT.fullmatch(value)), bool(WITH_COMMA.fullmatch(value))
                balance += comma - point
                if point and comma and ("," in value or self._has_comma):
                    self._doubtful = value
        if balance:
            self._has_comma, self._doubtful = balance > 0, ""
        self._is_settled = bool(balance or self._doubtful)

    def number(self, value: str) -> float | None:
        if not (WITH_COMMA if self._has_comma else WITH_POINT).fullmatch(value):
            return None
        if _NO_QUANTITY.fullmatch(value):
            self.has_codes = True
            return None
        number = float(value.translate(_COMMA if self._has_comma else _POINT))
        return number if abs(number) < _LARGEST else None

    def doubt(self) -> str | None:
        if not self._doubtful:
            return None
        return f"assumed that {self._doubtful} means {self.number(self._doubtful)}"
