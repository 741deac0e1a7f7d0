"""Read what a step's agent has answered, where the graph turns on it."""

import json
import re
from collections.abc import Sequence

LIST_ADVICE = "End with the items as a JSON array of strings, each whole enough to work from alone."
VERDICT_ADVICE = (
    "End with a line that is only PASS if nothing must change. Otherwise list what must change."
)
_MAX_OPENINGS = 10_000


def route_advice(options: Sequence[str]) -> str:
    return f"End with a JSON array of those that should work on this, out of: {', '.join(options)}."


def items_in(text: str) -> list[str] | None:
    """Those of its last JSON array that ends a line. None if it has none."""
    decoder, latest, end = json.JSONDecoder(), None, 0
    for opening in list(re.finditer(r"\[", text))[-_MAX_OPENINGS:]:
        if opening.start() < end:
            continue  # within the one before
        try:
            value, stop = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            continue
        end = stop
        if re.match(r"[ \t.`*]*(\n|$)", text[stop : stop + 20]):
            latest = value
    if latest is None:
        return None
    items = (
        each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in latest
    )
    return [each.strip() for each in items if each.strip()]


def picks_in(text: str, options: Sequence[str]) -> list[str] | None:
    """None unless it names some of the options, and no other."""
    last_line = text.strip().rpartition("\n")[2].strip(" .`*")
    picks = [each.lower() for each in items_in(text) or re.split(r"[,\s]+", last_line)]
    return picks if picks and set(picks) <= set(options) else None


def has_passed(review: str) -> bool:
    lines = review.strip().split("\n")
    return re.fullmatch(r"\W*(?i:verdict\W*)?PASS\W*", lines[-1]) is not None
