"""One JSON document on each line."""

from ketch.llm.framing.sse import require_small


class LineParser:
    def __init__(self) -> None:
        self._partial_line = bytearray()

    def feed(self, chunk: bytes) -> list[str]:
        self._partial_line += chunk
        require_small(len(self._partial_line))
        if b"\n" not in chunk:
            return []
        *lines, self._partial_line = self._partial_line.split(b"\n")
        return [line.decode("utf-8", "replace") for line in lines if line.strip()]

    def close(self) -> list[str]:
        return self.feed(b"\n")
