"""The part of a long text that one result holds. Offsets count characters."""

import re

from ketch.errors import ToolError
from ketch.text import byte_length, first_bytes

_CONTEXT_CHARACTERS = 200


def part(text: str, offset: int, room: int) -> tuple[str, int | None]:
    """It, and the offset of the rest if there is more."""
    if offset and offset >= len(text):
        raise ToolError(f"The text has only {len(text)} characters.")
    piece = first_bytes(text[offset : offset + room], room)
    if offset + len(piece) == len(text):
        return piece, None
    piece = piece[: piece.rfind("\n", len(piece) // 2) + 1] or piece
    return piece, offset + len(piece)


def matches(text: str, wanted: str, offset: int, room: int) -> tuple[str, int | None]:
    """The lines that hold `wanted`, each after its offset, and where to search on."""
    pattern, rows = re.compile(re.escape(wanted), re.IGNORECASE), list[str]()
    while found := pattern.search(text, offset):
        earliest = max(found.start() - _CONTEXT_CHARACTERS, 0)
        start = max(text.rfind("\n", earliest, found.start()) + 1, earliest)
        after = text[found.end() : found.end() + _CONTEXT_CHARACTERS].partition("\n")[0]
        row = f"{start}: {text[start : found.end()]}{after}"
        room -= byte_length(row) + 1
        if rows and room < 0:
            return "\n".join(rows), offset
        rows.append(row)
        offset = found.end() + len(after)
    return "\n".join(rows), None
