"""Tokens, from Claude Code's own log of the conversation. Its screen does not show them."""

import logging
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from ketch.llm.messages import Usage

log = logging.getLogger(__name__)


class Charge(msgspec.Struct, frozen=True):
    id: str = ""
    model: str = ""
    usage: Usage | None = None


class _Row(msgspec.Struct, frozen=True):
    message: Charge
    timestamp: datetime
    request: str = msgspec.field(default="", name="requestRef")


class Meter:
    def __init__(self) -> None:
        # A resumed conversation's earlier replies have been counted.
        self._since = datetime.now(UTC).timestamp()
        self._read_up_to: dict[Path, int] = {}
        # A reply has a row for each of its blocks.
        self._counted: set[tuple[str, str]] = set()

    def new_charges(self, transcript: Path) -> list[Charge]:
        """It blocks. Those of its subagents are among them."""
        logs = [transcript, *sorted(transcript.with_suffix("").glob("subagents/*.jsonl"))]
        rows = [row for file in logs for row in self._new_rows(file)]
        latest = {(row.message.id, row.request): row.message for row in rows}
        charges = [charge for key, charge in latest.items() if key not in self._counted]
        self._counted.update(latest)
        return charges

    def _new_rows(self, file: Path) -> list[_Row]:
        start = self._read_up_to.get(file, 0)
        try:
            with file.open("rb") as opened:
                opened.seek(start)
                whole_lines, newline, _ = opened.read().rpartition(b"\n")
        except FileNotFoundError:
            return []  # it is written a moment after the first prompt
        self._read_up_to[file] = start + len(whole_lines + newline)
        rows = [_row(line) for line in whole_lines.split(b"\n") if b'"usage"' in line]
        return [row for row in rows if row and row.timestamp.timestamp() >= self._since]


def _row(line: bytes) -> _Row | None:
    try:
        row = msgspec.json.decode(line, type=_Row)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        log.debug("A row of Claude Code's log was not counted: %s", error)
        return None
    return row if row.message.usage not in (None, Usage()) else None
