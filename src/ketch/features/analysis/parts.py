"""A part is what one analyst reads: byte ranges, which are read only when it is their turn."""

import hashlib

import msgspec

from ketch.engine.secrets import Secrets
from ketch.features.analysis import inputs
from ketch.features.analysis.inputs import Input, UnreadableError
from ketch.features.analysis.kinds import Kind
from ketch.features.analysis.splitting.spans import Excerpt, Renderer, Span
from ketch.features.data.showing import SECRET_MARGIN
from ketch.text import byte_length

# The tags around a piece, without the file's name.
FRAME_BYTES = 80


class Piece(msgspec.Struct, frozen=True):
    source: Input
    span: Span
    render: Renderer
    context: str
    heading: str
    # Of the span's bytes.
    digest: bytes

    @property
    def place(self) -> str:
        return f"{self.source.name}:{self.span.line}-{self.span.last_line}"

    @property
    def lines(self) -> int:
        return self.span.last_line - self.span.line + 1

    @property
    def cost(self) -> int:
        return self.span.cost + byte_length(self.context + self.source.name) + FRAME_BYTES


class Part(msgspec.Struct):
    kind: Kind
    pieces: list[Piece]
    cost: int
    lines: int

    @property
    def label(self) -> str:
        more = f" and {len(self.pieces) - 1} more" if len(self.pieces) > 1 else ""
        return self.pieces[0].place + more

    def fingerprint(self) -> str:
        """The same whenever the text is, though each session hides secrets in its own way."""
        facts = [
            (
                each.place,
                each.digest,
                each.context,
                each.heading,
                each.span.container,
                each.span.index,
            )
            for each in self.pieces
        ]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    def text(self, secrets: Secrets) -> str:
        """It blocks."""
        return secrets.redact("\n".join(_framed(piece, secrets) for piece in self.pieces))


def digest_of(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def _framed(piece: Piece, secrets: Secrets) -> str:
    span = piece.span
    with inputs.opened(piece.source.path) as stream:
        margin = min(span.start, SECRET_MARGIN)
        stream.seek(span.start - margin)
        around = [stream.read(size) for size in (margin, span.end - span.start, SECRET_MARGIN)]
    if digest_of(around[1]) != piece.digest:
        raise UnreadableError("the file has changed since it was split")
    body = piece.render(
        span, Excerpt(*(each.decode("utf-8", "replace") for each in around)), secrets
    )
    # A file cannot hold its own digest, so it cannot close the tag.
    tag = f"data-{piece.digest.hex()[:8]}"
    context = f"{piece.context}\n---\n" if piece.context else ""
    return f"<{tag} {piece.place}>\n{context}{body}\n</{tag}>"
