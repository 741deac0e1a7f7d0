"""Small text helpers that every layer needs."""

import re
from collections.abc import Iterable, Sequence

_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # titles, clipboard writes, links
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)


def well_formed(text: str) -> str:
    """Join surrogate pairs and replace lone halves, which no API or database accepts."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def printable(text: str) -> str:
    """Remove what a terminal would obey instead of show."""
    return _CONTROL.sub("", well_formed(text))


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-8", "replace"))


def first_bytes(text: str, size: int) -> str:
    return text[:size].encode("utf-8", "replace")[:size].decode("utf-8", "ignore")


def one_line(text: str, width: int = 120) -> str:
    line = " ".join(text.lstrip()[: width * 20].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def human_size(size: float) -> str:
    if size < 1000:
        return f"{size:.0f} bytes"
    for unit in ("KB", "MB"):
        size /= 1000
        if round(size) < 1000:
            return f"{size:.0f} {unit}"
    return f"{size / 1000:.1f} GB"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known word, or nothing."""
    import difflib

    by_lower = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word[:200].lower(), by_lower, n=1)
    return f" Did you mean {by_lower[nearest[0]]}?" if nearest else ""


def visible(text: str) -> str:
    """For text that a person approves: whatever would not show is written as its escape."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    shown = (c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)
    return "".join(shown)


def dollars(amount: float | None) -> str:
    if amount is None:
        return "cost unknown"
    if 0 < amount < 0.00005:
        return "<$0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:.2f}"


def columns(rows: Sequence[Sequence[str]], left: int) -> str:
    """A table. Its first `left` columns are text, and the rest are figures."""
    cells = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        sized = zip(row, widths, strict=True)
        padded = [c.ljust(w) if at < left else c.rjust(w) for at, (c, w) in enumerate(sized)]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)
