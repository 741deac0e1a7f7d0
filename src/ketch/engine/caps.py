"""Keep results within their size. What is cut is stored whole, and the model is told where."""

import asyncio

import msgspec

from ketch.engine.tools import ToolResult
from ketch.store.outputs import OutputStore, append_output
from ketch.text import byte_length, first_bytes, human_size

REPLY_CAP_BYTES = 192_000
LEAN_CAP_BYTES = 2500
_PAGE_BYTES = 4000
_SMALLEST_PAGE_BYTES = 400
_FOOTER_BYTES = 500


class ReplyAllowance:
    """What is left of the bytes that one reply's results share."""

    def __init__(self, outputs: OutputStore, calls: int) -> None:
        self._outputs = outputs
        self._left = REPLY_CAP_BYTES
        self._calls_left = calls

    async def fit(self, result: ToolResult, cap_bytes: int) -> ToolResult:
        self._calls_left -= 1
        # Each call still to come keeps room for at least a pointer to its result.
        reserved = self._calls_left * (_SMALLEST_PAGE_BYTES + _FOOTER_BYTES)
        room = min(cap_bytes, self._left - reserved)
        size = byte_length(result.text)
        if size <= max(room, _SMALLEST_PAGE_BYTES + _FOOTER_BYTES):
            self._left -= size
            return result
        page_size = max(_SMALLEST_PAGE_BYTES, min(_PAGE_BYTES, room - _FOOTER_BYTES))
        self._left -= page_size + _FOOTER_BYTES
        page = _page(result, page_size)
        path = self._outputs.new_path()
        try:
            await asyncio.to_thread(append_output, path, result.text.encode())
            where = f"All of it is in {path}; use Read with offset and limit, or Grep"
        except OSError as error:
            where = f"The rest could not be stored: {error.strerror}"
        footer = f"[Cut: the result is {human_size(size)}. {where}.]"
        return msgspec.structs.replace(result, text=page + footer, on_delivered=None)


def _page(result: ToolResult, size: int) -> str:
    if not result.is_error:
        return _start(result.text, size)
    # A failure's cause and exit code are at its end.
    end = first_bytes(result.text[-size:][::-1], size // 2)[::-1]
    end = end[end.find("\n", 0, len(end) // 2) + 1 :].rstrip("\n")
    return f"{_start(result.text, size // 2)}[...]\n{end}\n"


def _start(text: str, size: int) -> str:
    """Whole lines, unless that would waste most of the room."""
    start = first_bytes(text, size)
    return start[: start.rfind("\n", len(start) // 2) + 1] or start + "\n"
