"""The running tally of one turn."""

import time
from typing import Any

import msgspec

from ketch.engine.events import PermissionDenial
from ketch.llm.messages import Usage


class Spend(msgspec.Struct):
    usage: Usage = Usage()
    # None once any call's price is unknown.
    cost_usd: float | None = 0.0

    def add(self, usage: Usage, cost_usd: float | None) -> None:
        self.usage += usage
        if self.cost_usd is not None:
            self.cost_usd = None if cost_usd is None else self.cost_usd + cost_usd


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
    is_continuing: bool = False
    # A stop check wants the next reply to be a tool call.
    must_call: bool = False

    def answer_so_far(self) -> str:
        streamed = "".join(self.streaming)
        return self.answer + streamed if self.is_continuing else streamed or self.answer
