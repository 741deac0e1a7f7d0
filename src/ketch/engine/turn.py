"""The running tally of one turn."""

import time
from typing import Any

import msgspec

from ketch.engine.events import PermissionDenial
from ketch.llm.messages import Usage


class Spend(msgspec.Struct):
    usage: Usage = Usage()
    known_cost_usd: float = 0.0
    # Some call's price is unknown.
    is_partial: bool = False

    @property
    def cost_usd(self) -> float | None:
        return None if self.is_partial else self.known_cost_usd

    def add(self, usage: Usage, cost_usd: float | None) -> None:
        self.usage += usage
        self.known_cost_usd += cost_usd or 0
        self.is_partial |= cost_usd is None


class CheckRun(msgspec.Struct, frozen=True):
    name: str
    passed: bool


class Turn(msgspec.Struct):
    started: float = msgspec.field(default_factory=time.monotonic)
    model_calls: int = 0
    spend: Spend = msgspec.field(default_factory=Spend)
    answer: str = ""
    # Text of the reply in progress, which is the result so far if the turn is cut short.
    streaming: list[str] = []
    structured_output: Any = None
    denials: list[PermissionDenial] = []
    lacked_approval: bool = False
    # How often each stop check has sent the model back.
    send_backs: dict[str, int] = {}
    # Whether each sensor passed when it last ran.
    checks: dict[str, bool] = {}
    failed_models: list[str] = []
    is_continuing: bool = False
    # A stop check wants the next reply to be a tool call.
    must_call: bool = False

    def answer_so_far(self) -> str:
        streamed = "".join(self.streaming)
        return self.answer + streamed if self.is_continuing else streamed or self.answer
