"""Lines and their endings. New text takes the endings of the text that it replaces."""

import re
from collections.abc import Iterator

NEWLINE = r"(?:\r\n|\n|\r(?!\n))"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\n|\r)|[^\r\n]+")
_LONGEST_LINE = 10_000


def split(text: str) -> list[str]:
    """Lines with their endings. Unlike str.splitlines, a form feed ends no line."""
    return _LINE.findall(text)


def bare(line: str) -> str:
    return line.rstrip("\r\n")


def ending(line: str) -> str:
    return line[len(bare(line)) :]


def number_at(text: str, offset: int) -> int:
    return text.count("\n" if "\n" in text else "\r", 0, offset) + 1


def usual_ending(text: str) -> str:
    windows = text.count("\r\n")
    unix = text.count("\n") - windows
    if windows or unix:
        return "\r\n" if windows > unix else "\n"
    return "\r" if "\r" in text else "\n"


def ending_after(text: str, offset: int, default: str) -> str:
    """The ending of the line that holds `offset`, which lines added there should share."""
    at = text.find("\n", offset, offset + _LONGEST_LINE)
    if at < 0:
        return default
    return "\r\n" if text.endswith("\r", 0, at) else "\n"


def aligned(old: list[str], new: list[str]) -> Iterator[tuple[int, bool]]:
    """For each new line: the index of the old line in its place, and whether they are equal."""
    from rapidfuzz.distance import Indel

    old_at = new_at = 0
    for block in Indel.editops(old, new).as_matching_blocks():
        # Changed lines pair up in order, and extra ones go with the last old line before them.
        last_place = max(block.a - 1, 0)
        for extra in range(block.b - new_at):
            yield min(old_at + extra, last_place), False
        for place in range(block.a, block.a + block.size):
            yield place, True
        old_at, new_at = block.a + block.size, block.b + block.size


def with_endings_of(old: str, new: str, default: str) -> str:
    """`new`, with each line ending as the old line in its place did."""
    old_lines, new_lines = split(old), split(new)
    endings = {ending(line) for line in old_lines} - {""}
    # In a file with other endings, a lone carriage return is content and no model for new lines.
    if len(endings) <= 1 and (default == "\r" or "\r" not in endings):
        return re.sub(r"\r?\n", endings.pop() if endings else default, new)
    places = aligned([bare(line) for line in old_lines], [bare(line) for line in new_lines])
    result = []
    for line, (place, is_same) in zip(new_lines, places, strict=True):
        old_ending = ending(old_lines[place])
        if not old_ending or (old_ending == "\r" and not is_same):
            old_ending = default
        result.append(bare(line) + old_ending if line.endswith("\n") else line)
    return "".join(result)
