"""The figures and the bars of the cost panel."""

from collections.abc import Sequence

import msgspec

from ketch.engine.entries import Entry, ModelReply
from ketch.engine.status import total_spend
from ketch.llm.messages import Usage

CHARTED_CALLS = 40


class Bar(msgspec.Struct, frozen=True):
    number: int
    usage: Usage
    cost_usd: float | None
    # From the bottom up, in percent of the chart: each part's name, top and height.
    parts: list[tuple[str, float, float]]


class Spending(msgspec.Struct, frozen=True):
    usage: Usage
    calls: int
    bars: list[Bar]
    # In tokens.
    tallest: int

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "Spending":
        replies = [entry for entry in entries if isinstance(entry, ModelReply)]
        charted = list(enumerate(replies, 1))[-CHARTED_CALLS:]
        sizes = (reply.usage.prompt_tokens + reply.usage.output_tokens for _, reply in charted)
        tallest = max(sizes, default=0) or 1
        bars = [Bar(n, r.usage, r.cost_usd, _stacked(r.usage, tallest)) for n, r in charted]
        return cls(total_spend(replies).usage, len(replies), bars, tallest)


def _stacked(usage: Usage, tallest: int) -> list[tuple[str, float, float]]:
    counts = {
        "cached": usage.cache_read_input_tokens,
        "stored": usage.cache_creation_input_tokens,
        "fresh": usage.input_tokens,
        "out": usage.output_tokens,
    }
    parts, top = [], 100.0
    for name, count in counts.items():
        height = 100 * count / tallest
        top -= height
        parts.append((name, round(top, 2), round(height, 2)))
    return parts
