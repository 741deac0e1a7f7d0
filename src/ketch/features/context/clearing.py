"""Which old results to clear, and whether that pays."""

from collections.abc import Callable, Collection, Iterable

import msgspec

from ketch.engine.view import View
from ketch.features.context.cache import Rates
from ketch.llm.messages import Message

KEPT_RESULTS = 6
PRESSURE = 0.7
# A reference costs some tokens too.
_SMALLEST_BYTES = 400
# Each clearing drops the model's reasoning, and has it fetch some things again. So it is rare.
_BULK_TOKENS = 40_000
# A new prompt is the moment when old results are least likely to be missed.
_BULK_BETWEEN_TASKS_TOKENS = 15_000
_BULK_WHEN_FREE_TOKENS = 8000
_BULK_SHARE_OF_WINDOW = 0.1
_REFETCHED_SHARE = 0.25
# A session is expected to go on for as many requests as it has had, within this.
_MAX_HORIZON = 50


class Clearing(msgspec.Struct, frozen=True):
    positions: list[int]
    # In tokens: what goes, and what stays behind the first change and is cached anew.
    saved: int
    rewritten: int
    requests_so_far: int
    is_between_tasks: bool = False

    def pays(self, rates: Rates, is_cold: bool, used: int, window: int | None) -> bool:
        if window and used >= PRESSURE * window and self.saved >= _BULK_SHARE_OF_WINDOW * window:
            return True
        if is_cold:
            return self.saved >= _BULK_WHEN_FREE_TOKENS
        gain = rates.read * self.saved * min(self.requests_so_far, _MAX_HORIZON)
        cost = (rates.write - rates.read) * self.rewritten
        cost += rates.write * self.saved * _REFETCHED_SHARE
        least = _BULK_BETWEEN_TASKS_TOKENS if self.is_between_tasks else _BULK_TOKENS
        return self.saved >= least and gain > cost


def plan(
    view: View,
    pins: Collection[str],
    needed_by: Callable[[Collection[str]], set[str]],
    from_start: bool,
) -> Clearing:
    """Unless `from_start`, what an earlier clearing passed over stays, and so does its cache."""
    results = [(at, p.answer.call_id) for at, p in enumerate(view.parts) if p.answer is not None]
    replies = [at for at, part in enumerate(view.parts) if part.message.role == "assistant"]
    unseen = [call_id for at, call_id in results if replies and at > replies[-1]]
    latest = [call_id for _, call_id in results[-KEPT_RESULTS:]] + unseen
    messages = (part.message for part in view.parts)
    spared = {*latest, *needed_by(latest), *pins, *beside_pinned(messages, pins)}
    cleared = [at for at, _ in results if view.parts[at].is_cleared]
    start = cleared[-1] if cleared and not from_start else 0
    chosen = [
        at
        for at, call_id in results
        if at >= start and call_id not in spared and view.parts[at].size >= _SMALLEST_BYTES
    ]
    saved = sum(view.parts[at].size for at in chosen)
    behind = sum(part.size for part in view.parts[chosen[0] :]) - saved if chosen else 0
    tokens = [round(size * view.tokens_per_byte) for size in (saved, behind)]
    has_answered = bool(replies) and not view.parts[replies[-1]].message.calls
    positions = [view.parts[at].position for at in chosen]
    return Clearing(positions, tokens[0], tokens[1], len(replies), has_answered)


def beside_pinned(messages: Iterable[Message], pins: Collection[str]) -> set[str]:
    """Reads that were sent together are one line on screen, and are pinned together."""
    groups = [[call.id for call in message.calls] for message in messages] if pins else []
    return {call_id for group in groups if set(group) & set(pins) for call_id in group}
