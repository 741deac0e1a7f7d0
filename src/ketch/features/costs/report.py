"""What was spent, for people and for programs."""

import msgspec

from ketch.features.costs.ledger import Total, combined
from ketch.llm.messages import Usage
from ketch.text import columns, dollars


class Line(msgspec.Struct, frozen=True):
    name: str
    calls: int
    usage: Usage
    # None if any call's price is unknown.
    cost_usd: float | None
    known_cost_usd: float
    unpriced_calls: int

    @classmethod
    def of(cls, total: Total) -> "Line":
        counts = (total.name, total.calls, total.usage)
        return cls(*counts, total.cost_usd, total.known_cost_usd, total.unpriced_calls)


class Report(msgspec.Struct, frozen=True):
    by: str
    rows: list[Line]
    total: Line

    @classmethod
    def of(cls, by: str, totals: list[Total]) -> "Report":
        return cls(by, list(map(Line.of, totals)), Line.of(combined(totals)))


def cost_of(total: Total) -> str:
    if not total.unpriced_calls:
        return dollars(total.known_cost_usd)
    return f"{dollars(total.known_cost_usd)} + unknown" if total.known_cost_usd else "unknown"


def table(by: str, totals: list[Total]) -> str:
    rows = [[by.title(), "Calls", "Input", "Cache read", "Cache write", "Output", "Cost"]]
    for total in [*totals, combined(totals)]:
        usage = total.usage
        cached = (usage.cache_read_input_tokens, usage.cache_creation_input_tokens)
        counts = (total.calls, usage.input_tokens, *cached, usage.output_tokens)
        rows.append([total.name or "In all", *(f"{count:,}" for count in counts), cost_of(total)])
    return columns(rows, left=1)
