"""Count Claude Code's tokens reply by reply, so that a budget holds within a turn."""

import msgspec

from ketch.features.external.piped.wire import Json
from ketch.features.external.program import Host
from ketch.llm.messages import Usage

_IN_TOTALS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class Meter:
    """For one process."""

    def __init__(self, host: Host, is_resumed: bool) -> None:
        self._host = host
        self._model = ""
        self._streamed: Json = {}
        self._counted: dict[str, Usage] = {}
        # A resumed process may start from its earlier totals.
        self._knows_start = not is_resumed

    async def take_event(self, event: Json) -> None:
        match event:
            case {"type": "message_start", "message": message}:
                self._model, self._streamed = message["model"], message.get("usage") or {}
            case {"type": "message_delta", "usage": dict(usage)}:
                self._streamed |= {key: count for key, count in usage.items() if count}
            case {"type": "message_stop"}:
                counts = [self._streamed.get(key) or 0 for key in Usage.__struct_fields__]
                await self._count(self._model, Usage(*map(int, counts)))

    async def take_totals(self, totals: Json) -> None:
        """Its subagents' and its side work's tokens are only in these."""
        whole: dict[str, Usage] = {}
        for name, total in totals.items():
            model = name.partition("[")[0]  # as in opus[1m]
            usage = Usage(*(int(total.get(key) or 0) for key in _IN_TOTALS))
            whole[model] = whole.get(model, Usage()) + usage
        if self._knows_start:
            await self._count_rest(whole)
        self._counted, self._knows_start = whole, True

    async def _count_rest(self, whole: dict[str, Usage]) -> None:
        if not self._counted.keys() <= whole.keys():  # a gateway has named a model otherwise
            whole = {self._model: sum(whole.values(), Usage())}
            self._counted = {self._model: sum(self._counted.values(), Usage())}
        for model, usage in whole.items():
            counted = msgspec.structs.astuple(self._counted.get(model, Usage()))
            pairs = zip(msgspec.structs.astuple(usage), counted, strict=True)
            await self._count(model, Usage(*(max(0, total - known) for total, known in pairs)))

    async def _count(self, model: str, usage: Usage) -> None:
        if usage != Usage():
            self._counted[model] = self._counted.get(model, Usage()) + usage
            await self._host.spend(usage, None, model)
