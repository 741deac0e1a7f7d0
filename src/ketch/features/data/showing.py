"""Fit values and pages into a result."""

import re

from ketch.engine.secrets import Secrets
from ketch.features.data.problems import RefusalError
from ketch.features.data.request import DataParameters
from ketch.features.data.source import Source
from ketch.text import byte_length, counted, human_size

# How far past a cut to look for the end of a secret. The longest is a private key.
SECRET_MARGIN = 20_000
NAME_WIDTH = 100
_CELL_WIDTH = 200
_NOTES_BYTES = 900
# Up to this size, select reads on to the end to give the total.
_COUNTED_BYTES = 10_000_000


class Clipped(str):
    """The start of a text that was too long to hold."""

    length: int


class Display:
    def __init__(self, secrets: Secrets, cap_bytes: int) -> None:
        self._secrets = secrets
        self.room = cap_bytes - _NOTES_BYTES

    def text(self, value: str, width: int, label: str = "") -> str:
        """Redacted before it is cut. Some secrets are known only by the name they go under."""
        length = value.length if isinstance(value, Clipped) else len(value)
        start = value[: width + SECRET_MARGIN]
        redacted = self._secrets.redact_part(f"{label[-NAME_WIDTH:]}: ", start, "")
        if len(redacted) <= width and len(start) == length:
            return redacted
        kept = re.sub(r"\[secret:[0-9a-f]*$", "", redacted[:width])
        return f"{kept}…({length} chars)"

    def cell_width(self, given: DataParameters) -> int:
        """Whoever asks for one row wants to see it whole."""
        return self.room // 2 if given.limit == 1 else _CELL_WIDTH


class Page:
    """The rows that select shows, and what it knows of the others."""

    def __init__(self, given: DataParameters, source: Source, room: int, noun: str) -> None:
        self.lines: list[str] = []
        self._offset = given.offset
        self._limit = given.limit
        self._room = room
        self._noun = noun
        self.counts_all = source.size <= _COUNTED_BYTES
        self._seen = 0
        self.is_full = False
        # Why the rest was not read.
        self._obstacle: RefusalError | None = None

    def wants_next(self) -> bool:
        """Count a row, and say whether it belongs on the page."""
        self._seen += 1
        return self._seen > self._offset and not self.is_full

    def add(self, line: str) -> None:
        self._room -= byte_length(line) + 1
        if self._room >= 0 or not self.lines:
            self.lines.append(line)
        self.is_full = self._room < 0 or len(self.lines) == self._limit

    @property
    def has_seen_enough(self) -> bool:
        return self.is_full and not self.counts_all and self._seen > self._end

    def stop_at(self, refusal: RefusalError) -> None:
        """A fault after the page does not spoil it."""
        if not self.is_full or refusal.kind in ("duplicate_key", "trailing_data"):
            raise refusal
        self._obstacle = refusal

    @property
    def _end(self) -> int:
        return self._offset + len(self.lines)

    def footer(self, reached_end: bool) -> str:
        shown = f"{len(self.lines)} shown from offset {self._offset}"
        go_on = f" Go on with offset={self._end}." if self._seen > self._end else ""
        if self._obstacle is not None:
            return f"[{shown}. The total is unknown, because of {self._obstacle.summary}]"
        if not reached_end:
            return f"[{shown}. The rest was not read.{go_on}]"
        total = f"{counted(self._seen, self._noun)} (exact)"
        return f"[{total}.]" if len(self.lines) == self._seen else f"[{total}, {shown}.{go_on}]"


def heading(kind: str, source: Source, *details: str) -> str:
    return ", ".join([kind, human_size(source.size), source.encoding, *details])


def verdict(faults: list[str]) -> list[str]:
    return ["Invalid:", *faults] if faults else ["Valid."]
