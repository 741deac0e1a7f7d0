"""Cut streaming Markdown into pieces that are drawn alone, so that only the last changes."""

import re

import msgspec

_FENCE = re.compile(r"\s*(?:[-*+]\s+|\d+[.)]\s+)?(`{3,}(?!.*`)|~{3,})")
# Code is cut at a blank line after the first number of lines, and anywhere after the second.
_CODE_LINES = (30, 100)
_PROSE_LINES = 60
_MOST_LINES = 400
_LONGEST_LINE = 3000


class Chunk(msgspec.Struct, frozen=True):
    text: str
    # A blank row parts it from the chunk before.
    is_apart: bool


class Chunker:
    def __init__(self) -> None:
        self.settled: list[Chunk] = []
        self._lines: list[str] = []
        self._is_apart = False
        self._unfinished = ""
        self._fence = ""
        self._fence_line = ""

    @property
    def last(self) -> Chunk:
        return Chunk("\n".join([*self._lines, self._unfinished]), self._is_apart)

    def feed(self, text: str) -> None:
        *finished, unfinished = (self._unfinished + text).split("\n")
        for line in finished:
            self._add(self._shortened(line))
        self._unfinished = self._shortened(unfinished)

    def _shortened(self, line: str) -> str:
        """What is left of a very long line, once its start has been made chunks."""
        at = 0
        while len(line) - at > _LONGEST_LINE:
            limit = at + _LONGEST_LINE
            end = line.rfind(" ", limit - 200, limit) + 1 or limit
            self._add(line[at:end])
            self._cut(is_apart=False)
            at = end
        return line[at:]

    def _add(self, line: str) -> None:
        if self._fence:
            self._add_code(line)
            return
        if self._lines and line.strip():
            follows_blank = not self._lines[-1].strip()
            is_long = len(self._lines) >= _PROSE_LINES and "|" not in line
            starts_anew = not line[0].isspace() and (follows_blank or is_long)
            if starts_anew or len(self._lines) >= _MOST_LINES:
                self._cut(is_apart=follows_blank)
        if self._lines or line.strip():
            self._lines.append(line)
        if opening := _FENCE.match(line):
            self._fence, self._fence_line = opening[1], line[opening.start(1) :]

    def _add_code(self, line: str) -> None:
        self._lines.append(line)
        bare = line.strip()
        if bare.startswith(self._fence) and not bare.strip(self._fence[0]):
            self._fence = ""
        elif len(self._lines) >= _CODE_LINES[bool(bare)]:
            self._cut(is_apart=False)

    def _cut(self, is_apart: bool) -> None:
        self.settled.append(Chunk("\n".join([*self._lines, ""]), self._is_apart))
        self._lines = [self._fence_line] if self._fence else []
        self._is_apart = is_apart
