"""Match a rule's pattern against text, such as a command or a URL."""

import re
from collections.abc import Sequence
from functools import lru_cache

from ketch.config.rules import Rule


def matches_text(rule: Rule, texts: Sequence[str]) -> bool:
    readings = _readings(rule.pattern or "*")
    spaced = [" ".join(text.split()) for text in texts]
    return any(_fits(pieces, text) for pieces in readings for text in spaced)


@lru_cache(maxsize=4096)
def _readings(pattern: str) -> list[list[str]]:
    """The fixed texts between the wildcards. `git *` and `git:*` also mean a bare `git`."""
    pattern = re.sub(r":\*$", " *", " ".join(pattern.split()))
    patterns = [pattern, pattern[:-2]] if pattern.endswith(" *") else [pattern]
    split = [re.split(r"(?<!\\)\*", each) for each in patterns]
    return [[piece.replace("\\*", "*") for piece in pieces] for pieces in split]


def _fits(pieces: list[str], text: str) -> bool:
    if len(pieces) == 1:
        return text == pieces[0]
    first, *middle, last = pieces
    at, end = len(first), len(text) - len(last)
    if at > end or not text.startswith(first) or not text.endswith(last):
        return False
    for piece in middle:
        found = text.find(piece, at, end)
        if found < 0:
            return False
        at = found + len(piece)
    return True
