"""What an analysis is expected to cost, and whether it may go ahead."""

import math
from collections import Counter
from collections.abc import Mapping

import msgspec

from ketch.engine import calling, consulting
from ketch.engine.runtime import Runtime
from ketch.engine.turn import Spend
from ketch.errors import LimitError
from ketch.features.analysis.kinds import Kind
from ketch.features.analysis.parts import Part
from ketch.features.analysis.staff import Role
from ketch.features.analysis.synthesis import room_of
from ketch.llm.messages import Usage
from ketch.text import byte_length, counted, dollars

ASK_ABOVE_USD = 1.0
# Where the price is unknown, or time is what is spent.
ASK_ABOVE_CALLS = 50
# Data and logs take more tokens than prose does.
_TOKENS_PER_BYTE = 0.4
_SHARE_OF_REPLY_USED = 0.3
_GO_ON, _STOP = "Go on", "Stop"


class Estimate(msgspec.Struct, frozen=True):
    calls: int
    input_tokens: int
    # None if a price is unknown.
    cost_usd: float | None

    def __str__(self) -> str:
        cost = "an unknown price" if self.cost_usd is None else dollars(self.cost_usd)
        return f"about {counted(self.calls, 'model call')}, {self.input_tokens:,} tokens and {cost}"


def estimate(
    parts: list[Part], unread: list[Part], analysts: Mapping[Kind, Role], synthesiser: Role
) -> Estimate:
    calls = [(analysts[part.kind], round(part.cost * _TOKENS_PER_BYTE)) for part in unread]
    counts = Counter(part.kind for part in parts)
    for kind, count in counts.items():
        calls += _levels(synthesiser, count, _reply(analysts[kind]))
    if len(counts) > 1:
        calls += _levels(synthesiser, len(counts), _reply(synthesiser))
    spend = Spend()
    for role, tokens in calls:
        tokens += round(byte_length(role.system + role.task) * _TOKENS_PER_BYTE)
        usage = Usage(tokens, _reply(role))
        spend.add(usage, role.endpoint.info.cost(usage))
    return Estimate(len(calls), spend.usage.input_tokens, spend.cost_usd)


def _reply(role: Role) -> int:
    return math.ceil(role.reply_tokens * _SHARE_OF_REPLY_USED)


def _levels(role: Role, count: int, tokens_each: int) -> list[tuple[Role, int]]:
    # The window is filled by a count that is about twice the real one.
    at_once = max(room_of(role) // (tokens_each * 2), 2)
    groups = math.ceil(count / at_once)
    calls = [(role, count * tokens_each // groups)] * groups
    return calls + _levels(role, groups, _reply(role)) if groups > 1 else calls


async def require_budget(runtime: Runtime, expected: Estimate) -> None:
    await calling.require_money(runtime)
    budget = runtime.settings.max_budget
    if budget is None or expected.cost_usd is None:
        return
    left = budget - runtime.spend.known_cost_usd
    if expected.cost_usd > left:
        raise LimitError(
            f"The analysis would take {expected}, and {dollars(left)} of the budget is left. "
            "It was not begun. Analyse less, or raise --budget."
        )


async def require_consent(runtime: Runtime, expected: Estimate) -> None:
    """For an analysis that a model has asked for."""
    if expected.cost_usd:
        is_large = expected.cost_usd > (runtime.settings.cost_confirm_threshold or ASK_ABOVE_USD)
    else:
        is_large = expected.calls > ASK_ABOVE_CALLS
    if not is_large:
        return
    if consulting.is_attended(runtime):
        question = f"This analysis will take {expected}. Go on?"
        if await consulting.choose(runtime, question, [_GO_ON, _STOP]) != _GO_ON:
            raise LimitError(f"The user declined an analysis that would take {expected}.")
    elif runtime.settings.max_budget is None:
        raise LimitError(
            f"The analysis would take {expected}, and nobody is there to agree. "
            "Analyse less. The user can set --budget, or run `ketch analyze`."
        )
