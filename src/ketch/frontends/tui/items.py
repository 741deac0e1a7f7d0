"""The sections of a transcript. Each turns itself into blocks when it comes on screen."""

from ketch.engine.events import TextFormat
from ketch.engine.pins import key_of_text
from ketch.frontends.tui.draw import blocks
from ketch.frontends.tui.draw.blocks import GAP, Block, Line, Markdown, Tone
from ketch.frontends.tui.draw.chunks import Chunk, Chunker
from ketch.text import counted, one_line, well_formed

_FOLDED_LINES = 12
_FOLDED_CHARACTERS = 2000


class Item:
    can_fold = False
    is_expanded = False
    opening: Block = GAP
    _blocks: list[Block] | None = None

    @property
    def text(self) -> str:
        """All that it holds, folded or not, for searching and copying."""
        return "\n".join(block.text for block in self.blocks()).strip("\n")

    @property
    def pin_key(self) -> str | None:
        return None

    def blocks(self) -> list[Block]:
        if self._blocks is None:
            self._blocks = [self.opening, *self._build()]
        return self._blocks

    def changed(self) -> None:
        self._blocks = None

    def toggle(self) -> None:
        self.is_expanded = self.can_fold and not self.is_expanded
        self.changed()

    def _build(self) -> list[Block]:
        return []


class Fixed(Item):
    def __init__(self, content: list[Block]) -> None:
        self._content = content

    def _build(self) -> list[Block]:
        return self._content


class Said(Item):
    """What the person wrote."""

    def __init__(self, text: str, images: int) -> None:
        self._text = text
        self._images = images
        self.can_fold = len(text) > _FOLDED_CHARACTERS or text.count("\n") > _FOLDED_LINES

    @property
    def text(self) -> str:
        return self._text

    @property
    def pin_key(self) -> str:
        return key_of_text(self._text)

    def _build(self) -> list[Block]:
        text = self._text
        remarks = [counted(self._images, "image")] if self._images else []
        if self.can_fold and not self.is_expanded:
            text = "\n".join(text[:_FOLDED_CHARACTERS].split("\n")[:_FOLDED_LINES])
            remarks.insert(0, f"… {len(self._text) - len(text):,} more characters")
        footer = [Line((("  ", "base"), (", ".join(remarks), "muted")))] if remarks else []
        return [*blocks.of_text(text, lead="› ", is_filled=True), *footer]


class Streamed(Item):
    def __init__(self, text: str = "") -> None:
        self._parts = [text]

    @property
    def text(self) -> str:
        return "".join(self._parts)

    def add(self, text: str) -> None:
        self._parts.append(text)
        self.changed()


class Answer(Streamed):
    def __init__(self, text: str = "") -> None:
        super().__init__(text)
        self._chunker: Chunker | None = None
        self._fed = 0
        self._settled: list[Block] = []

    @property
    def pin_key(self) -> str:
        return key_of_text(well_formed(self.text))  # as it is stored

    def _build(self) -> list[Block]:
        self._chunker = chunker = self._chunker or Chunker()
        chunker.feed("".join(self._parts[self._fed :]))
        self._fed = len(self._parts)
        fresh = chunker.settled[len(self._settled) :]
        self._settled += map(_markdown, fresh)
        return [*self._settled, _markdown(chunker.last)]


class Thought(Streamed):
    can_fold = True
    is_live = True

    def _build(self) -> list[Block]:
        if self.is_expanded:
            heading = Line((("▾ ", "muted"), ("Thinking", "muted")))
            return [heading, *blocks.of_text(self.text, "muted")]
        text = self.text.strip()
        glimpse = text.rpartition("\n")[2] if self.is_live else text
        return [Line((("▸ ", "muted"), (f"Thinking: {one_line(glimpse, 300)}", "muted")))]


def remark(text: str, tone: Tone = "muted") -> Item:
    lead = {"error": "✗ ", "warning": "! "}.get(tone, "  ")
    return Fixed(blocks.of_text(text, tone, lead))


def formatted(text: str, text_format: TextFormat) -> Item:
    if text_format == "markdown":
        return Fixed(Answer(text).blocks()[1:])
    if text_format == "diff":
        return Fixed(blocks.of_diff(blocks.parse_diff(text)))
    return Fixed(blocks.of_text(text))


def _markdown(chunk: Chunk) -> Markdown:
    return Markdown(chunk.text, chunk.is_apart, chunk.is_continued)
