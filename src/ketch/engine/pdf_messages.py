"""What passes between ketch and the process that reads a PDF."""

import msgspec


class Job(msgspec.Struct, frozen=True):
    # From 1.
    first: int
    count: int | None
    # Bytes of text. The first page is given even if it is longer.
    room: int


class Page(msgspec.Struct, frozen=True):
    number: int
    text: str = ""
    image: bytes = b""
    is_damaged: bool = False


class Answer(msgspec.Struct, frozen=True):
    total: int = 0
    pages: list[Page] = []
    # The rest of a sentence that starts with the file's name.
    problem: str = ""


def is_pdf(start: bytes, is_named_so: bool) -> bool:
    """Readers allow junk before the header, but a text file may also mention one."""
    return start.startswith(b"%PDF-") or (is_named_so and b"%PDF-" in start[:1024])
