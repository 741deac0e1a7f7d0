"""Server-sent events, from chunks that may be cut anywhere."""

from ketch.llm.failures import Cause, ModelError

MAX_EVENT_BYTES = 32_000_000


class EventParser:
    def __init__(self) -> None:
        self._partial_line = bytearray()
        self._data: list[bytes] = []
        self._is_bare = False
        self._size = 0
        self._after_return = False

    def feed(self, chunk: bytes) -> list[str]:
        """The data of each event that this chunk completes."""
        if not chunk:
            return []
        if self._after_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_return = chunk.endswith(b"\r")
        self._size += len(chunk)
        require_small(self._size)
        events = []
        for piece in chunk.splitlines(keepends=True):
            self._partial_line += piece
            if not piece.endswith((b"\n", b"\r")):
                break
            line = bytes(self._partial_line).rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf")
            self._partial_line.clear()
            if line.startswith(b"data:") or line == b"data":
                self._data.append(line[5:].removeprefix(b" "))
            elif not line:
                events.append(b"\n".join(self._data).decode("utf-8", "replace"))
                self._data.clear()
                self._size, self._is_bare = 0, False
            elif self._is_bare or (line.startswith(b"{") and not self._data):
                # Gemini writes an error into the stream as a plain JSON document.
                self._is_bare = True
                self._data.append(line)
        return [event for event in events if event]

    def close(self) -> list[str]:
        """The last event, for servers that leave out the final blank line."""
        return self.feed(b"\n\n\n")


def require_small(event_bytes: int) -> None:
    if event_bytes > MAX_EVENT_BYTES:
        raise ModelError("the server sent an event over 32 MB", Cause.REFUSED)
