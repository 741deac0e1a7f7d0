"""From how much thinking the person wants to what a model can be told."""

from typing import Literal, get_args

import msgspec

from ketch.config.settings import Effort, Settings, ThinkingMode
from ketch.llm.catalog.facts import Controls

EFFORTS: tuple[Effort, ...] = get_args(Effort)
SMALLEST_BUDGET = 1024
_BUDGETS = {"low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 32_768}
_ANSWER_TOKENS = 1024


class Wish(msgspec.Struct, frozen=True):
    mode: ThinkingMode = "auto"
    budget: int = 0
    effort: Effort | None = None

    @classmethod
    def of(cls, settings: Settings) -> "Wish":
        return cls(settings.thinking_mode or "auto", settings.budget_tokens, settings.effort_level)

    @property
    def budget_tokens(self) -> int:
        return max(SMALLEST_BUDGET, self.budget or _BUDGETS[self.effort or "medium"])


class Plan(msgspec.Struct, frozen=True):
    """Only what the model accepts. With no mode, nothing is said of whether to think."""

    mode: Literal["adaptive", "budget", "off"] | None = None
    budget: int = 0
    effort: Effort | None = None


def plan(wish: Wish, controls: Controls, output_tokens: int) -> Plan:
    effort = _nearest(wish.effort, controls.efforts)
    if wish.mode == "disabled" and "off" in controls.modes:
        # The highest efforts presume thinking.
        return Plan(
            "off", effort=_nearest(effort, [e for e in controls.efforts if e in EFFORTS[:3]])
        )
    if wish.mode == "disabled":
        effort = effort or _nearest("low", controls.efforts)
    elif _wants_budget(wish, controls):
        budget = min(wish.budget_tokens, controls.largest_budget, output_tokens - _ANSWER_TOKENS)
        if budget >= SMALLEST_BUDGET:
            return Plan("budget", budget, effort)
    elif wish.mode != "auto" and controls.off_word == "none":
        # Such a model may not think until it is given an effort.
        effort = effort or _nearest("medium", controls.efforts)
    return Plan("adaptive" if controls.thinks else None, effort=effort)


def _wants_budget(wish: Wish, controls: Controls) -> bool:
    is_its_only_dial = controls.thinks and wish.effort is not None and not controls.efforts
    return "budget" in controls.modes and (wish.mode == "enabled" or is_its_only_dial)


def _nearest(wanted: Effort | None, accepted: list[Effort]) -> Effort | None:
    """The highest that is no more than wanted, or else the lowest."""
    if wanted is None:
        return None
    ranked = [effort for effort in EFFORTS if effort in accepted]
    within = [effort for effort in ranked if EFFORTS.index(effort) <= EFFORTS.index(wanted)]
    return within[-1] if within else next(iter(ranked), None)
