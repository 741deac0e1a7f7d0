"""Rank names by how well they match a few typed letters."""

import heapq
import re
from collections.abc import Sequence


def best(query: str, names: Sequence[str], limit: int, keeps_order: bool = False) -> list[int]:
    """The positions of the names that hold each word's letters in order, best first."""
    words = query.lower().split()
    if not words:
        return list(range(min(limit, len(names))))
    patterns = [re.compile("".join(map(_up_to, word))) for word in words]
    ranked = []
    for position, name in enumerate(names):
        lowered = name.lower()
        if all(pattern.match(lowered) for pattern in patterns):
            closeness = sum(_distance(word, lowered) for word in words)
            ranked.append((closeness, 0 if keeps_order else len(name), position))
    return [position for _, _, position in heapq.nsmallest(limit, ranked)]


def _up_to(character: str) -> str:
    return f"[^{re.escape(character)}]*+{re.escape(character)}"


def _distance(word: str, name: str) -> int:
    last_part = name.rstrip("/").rpartition("/")[2]
    if last_part.startswith(word) or name.startswith(word):
        return 0
    return 1 if word in last_part else 2 if word in name else 4
