"""What stops the reading of a file, and what is only worth a mention."""

from typing import Literal

import msgspec

from ketch.errors import ToolError

RefusalKind = Literal[
    "not_found",
    "not_a_file",
    "unreadable",
    "empty",
    "unsupported_format",
    "unknown_format",
    "bad_argument",
    "unknown_column",
    "no_such_pointer",
    "duplicate_key",
    "unclosed_quote",
    "bad_quote",
    "bad_json",
    "truncated",
    "trailing_data",
    "too_long",
    "too_wide",
    "too_deep",
    "timeout",
]
_FLAWS = {
    "short_row": "fewer cells than columns",
    "long_row": "more cells than columns, so they may be shifted",
    "repeated_header": "the header again, counted as a row",
    "bad_encoding": "bytes shown as \ufffd; try another encoding",
    "bad_line": "not JSON, so left out and not counted",
    "nul_byte": "NUL characters",
    "duplicate_key": "a key twice in one object",
    "not_a_number": "NaN or Infinity, which strict parsers reject",
}
_PLACES_SHOWN = 5


class Position(msgspec.Struct, frozen=True):
    line: int
    column: int | None = None

    def __str__(self) -> str:
        return f"line {self.line}" + (f" column {self.column}" if self.column else "")


class RefusalError(ToolError):
    def __init__(self, kind: RefusalKind, reason: str, position: Position | None = None) -> None:
        self.kind = kind
        self.summary = f"{kind} at {position}: {reason}" if position else f"{kind}: {reason}"
        super().__init__(f"Refused, {self.summary}")


class Flaw(msgspec.Struct):
    """One kind of fault, which leaves the rest of the file readable."""

    count: int = 0
    places: list[Position] = []

    @property
    def wants_place(self) -> bool:
        return len(self.places) < _PLACES_SHOWN

    def add(self, position: Position | None, count: int = 1) -> None:
        self.count += count
        if position is not None and self.wants_place:
            self.places.append(position)


class Flaws:
    def __init__(self) -> None:
        self._by_kind = {kind: Flaw() for kind in _FLAWS}

    def __getitem__(self, kind: str) -> Flaw:
        return self._by_kind[kind]

    def lines(self) -> list[str]:
        lines = []
        for kind, flaw in self._by_kind.items():
            if flaw.count:
                places = ", ".join(map(str, flaw.places))
                more = ", …" if flaw.count > len(flaw.places) else ""
                lines.append(f"{kind} x{flaw.count} at {places}{more}: {_FLAWS[kind]}")
        return lines
