"""Get one usable reply from the model, and commit it."""

import msgspec

from ketch.engine import policies
from ketch.engine.entries import Repair
from ketch.engine.events import ReplyFinished, Retrying, TextDelta, ThinkingDelta
from ketch.engine.runtime import Runtime
from ketch.llm.client import Retry
from ketch.llm.failures import Cause, ModelError
from ketch.llm.history import with_portable_calls
from ketch.llm.messages import (
    Delta,
    Image,
    Message,
    RedactedThinking,
    Reply,
    Thinking,
    ToolCall,
)
from ketch.llm.text_calls import with_one_call
from ketch.text import well_formed

_REPAIRS = {
    Cause.BAD_REASONING: (Repair("reasoning"), (Thinking, RedactedThinking)),
    Cause.BAD_IMAGE: (Repair("images"), (Image,)),
}


class Asker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._half_pair = ""

    async def ask(self) -> Reply:
        """The next reply. If it was cut off, its calls are returned but not committed."""
        runtime = self._runtime
        limit = policies.output_tokens(runtime.settings, runtime.endpoint.info)
        reply = await self._ask_repairing(limit)
        full_limit = runtime.endpoint.info.output_limit
        if reply.stop == "length" and reply.message.calls and limit < full_limit:
            await self._commit(reply, Message("assistant", []))
            self._on_stream(Retry(1, 0, "the output limit cut off a tool call"))
            reply = await self._ask_repairing(full_limit)
        kept = reply.message
        if reply.stop in ("length", "refusal"):
            kept = Message("assistant", [b for b in kept.blocks if not isinstance(b, ToolCall)])
        cost = await self._commit(reply, kept)
        runtime.bus.emit(ReplyFinished(kept.text, len(kept.calls), reply.usage, cost))
        return reply

    async def _ask_repairing(self, limit: int) -> Reply:
        runtime = self._runtime
        overflows, has_repaired = 0, False
        while True:
            try:
                return await self._request(limit)
            except ModelError as error:
                runtime.turn.streaming.clear()
                repair, kinds = _REPAIRS.get(error.cause, (None, ()))
                if error.cause is Cause.OVERFLOW and runtime.seams.make_room is not None:
                    overflows += 1
                    await runtime.seams.make_room(str(error), overflows)
                    self._on_stream(Retry(overflows, 0, "the conversation was too long"))
                elif repair and not has_repaired and runtime.conversation.view.holds(kinds):
                    has_repaired = True
                    await runtime.conversation.append(repair)
                    self._on_stream(Retry(1, 0, f"{error} Dropped the earlier {repair.drop}"))
                else:
                    raise

    async def _request(self, limit: int) -> Reply:
        runtime = self._runtime
        policies.require_allowance(runtime.settings, runtime.turn, runtime.spend)
        for check in runtime.seams.request_checks:
            await check()
        conversation = runtime.conversation
        endpoint = await runtime.ready_endpoint()
        must_call, runtime.turn.must_call = runtime.turn.must_call, False
        request = conversation.request(conversation.messages(), limit, must_call)
        reply = await runtime.client.complete(endpoint, request, self._on_stream)
        for watcher in runtime.seams.reply_watchers:
            watcher(reply)
        runtime.turn.model_calls += 1
        message = reply.message
        if runtime.lean:
            message = with_one_call(message, runtime.tools.registry.by_name)
        message = with_portable_calls(message, conversation.call_ids)
        return msgspec.structs.replace(reply, message=message)

    async def _commit(self, reply: Reply, kept: Message) -> float | None:
        cost = await self._runtime.record(reply, kept.blocks)
        self._runtime.turn.streaming.clear()
        return cost

    def _on_stream(self, item: Delta | Retry) -> None:
        bus, turn = self._runtime.bus, self._runtime.turn
        if isinstance(item, Retry):
            turn.streaming.clear()
            self._half_pair = ""
            bus.emit(Retrying(item.attempt, round(item.wait_seconds, 2), item.reason))
        elif item.kind == "text":
            turn.streaming.append(self._whole_characters(item.text))
            bus.emit(TextDelta(turn.streaming[-1]))
        elif item.kind == "thinking":
            bus.emit(ThinkingDelta(self._whole_characters(item.text)))

    def _whole_characters(self, piece: str) -> str:
        """Hold back the first half of a surrogate pair until the next delta brings the second."""
        text = self._half_pair + piece
        self._half_pair = text[-1] if "\ud800" <= text[-1] <= "\udbff" else ""
        return well_formed(text.removesuffix(self._half_pair))
