"""Get one usable reply from the model, and commit it."""

import msgspec

from ketch.engine import calling, policies
from ketch.engine.entries import Repair
from ketch.engine.events import ReplyFinished, Retrying, TextDelta, ThinkingDelta
from ketch.engine.opening import new_prefix, take_in_waiting_input
from ketch.engine.runtime import Runtime
from ketch.llm import history
from ketch.llm.client import Retry
from ketch.llm.endpoint import Endpoint
from ketch.llm.failures import Cause, ModelError
from ketch.llm.messages import (
    Delta,
    Message,
    Reply,
    ToolCall,
)
from ketch.llm.text_calls import with_one_call
from ketch.text import well_formed

_REPAIRS = {
    Cause.BAD_REASONING: (Repair("reasoning"), history.without_reasoning),
    Cause.BAD_CONTROL: (Repair("reasoning"), history.without_reasoning),
    Cause.BAD_IMAGE: (Repair("images"), history.without_image),
}


class _SwitchedError(Exception):
    """The person chose another model while this one was failing."""


class Asker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._half_pair = ""
        self._has_streamed = False
        # The model of the latest request, which /model may have replaced since.
        self._asked = runtime.endpoint

    async def ask(self) -> Reply:
        """The next reply. If it was cut off, its calls are returned but not committed."""
        runtime = self._runtime
        reply = await self._ask_any_model(at_full_limit=False)
        limit = policies.output_tokens(runtime.settings, self._asked)
        if reply.stop == "length" and reply.message.calls and limit < self._asked.info.output_limit:
            await self._commit(reply, Message("assistant", []))
            self._on_stream(Retry(1, 0, "the output limit cut off a tool call"))
            reply = await self._ask_any_model(at_full_limit=True)
        kept = reply.message
        if reply.stop in ("length", "refusal"):
            kept = Message("assistant", [b for b in kept.blocks if not isinstance(b, ToolCall)])
        cost = await self._commit(reply, kept)
        runtime.bus.emit(ReplyFinished(kept.text, len(kept.calls), reply.usage, cost))
        return reply

    async def _ask_any_model(self, at_full_limit: bool) -> Reply:
        runtime = self._runtime
        while True:
            try:
                return await self._ask_repairing(at_full_limit)
            except _SwitchedError:
                continue
            except ModelError as error:
                fall_back = runtime.seams.fall_back
                if not (self._was_switched() or (fall_back and await fall_back(error))):
                    raise
                if self._has_streamed:
                    self._on_stream(Retry(1, 0, error.reason))

    async def _ask_repairing(self, at_full_limit: bool) -> Reply:
        runtime = self._runtime
        overflows, has_repaired = 0, False
        while True:
            try:
                return await self._request(at_full_limit)
            except ModelError as error:
                runtime.turn.streaming.clear()
                repair, change = _REPAIRS.get(error.cause, (None, lambda block: block))
                if error.cause is Cause.OVERFLOW and runtime.seams.make_room is not None:
                    overflows += 1
                    await runtime.describe()
                    await runtime.seams.make_room(str(error), overflows)
                    self._on_stream(Retry(overflows, 0, "the conversation was too long"))
                elif repair and not has_repaired and runtime.conversation.view.would_change(change):
                    has_repaired = True
                    await runtime.conversation.append(repair)
                    self._on_stream(Retry(1, 0, f"{error} Dropped the earlier {repair.drop}"))
                else:
                    raise

    async def _request(self, at_full_limit: bool) -> Reply:
        runtime, conversation = self._runtime, self._runtime.conversation
        self._has_streamed = False
        endpoint = await self._prepare()
        usual_limit = policies.output_tokens(runtime.settings, endpoint)
        limit = endpoint.info.output_limit if at_full_limit else usual_limit
        must_call, runtime.turn.must_call = runtime.turn.must_call, False
        request = conversation.request(conversation.messages(), limit, must_call)
        reply = await calling.complete(runtime, endpoint, request, self._on_attempt)
        for watcher in runtime.seams.reply_watchers:
            watcher(reply)
        runtime.turn.model_calls += 1
        message = reply.message
        if endpoint.info.lean:
            message = with_one_call(message, runtime.tools.registry.by_name)
        message = history.with_portable_calls(message, conversation.call_ids)
        return msgspec.structs.replace(reply, message=message)

    async def _prepare(self) -> Endpoint:
        """Make the conversation ready for the model in use, which may change meanwhile."""
        runtime = self._runtime
        await calling.require_money(runtime)
        policies.require_allowance(runtime.settings, runtime.turn)
        while True:
            self._asked = runtime.endpoint
            if runtime.conversation.view.last_reply or runtime.endpoint.preset.is_self_hosted:
                await runtime.describe()
            if prefix := await new_prefix(runtime):
                await runtime.conversation.append(*prefix)
                await take_in_waiting_input(runtime)  # what features say with a new prefix
            for check in runtime.seams.request_checks:
                await check()
            await take_in_waiting_input(runtime)  # a check may take long, as a summary does
            frozen = runtime.conversation.prefix
            if frozen is not None and frozen.model == runtime.endpoint.name:
                self._asked = runtime.endpoint
                return self._asked

    def _was_switched(self) -> bool:
        return self._runtime.endpoint.name != self._asked.name

    async def _commit(self, reply: Reply, kept: Message) -> float | None:
        cost = await calling.record(self._runtime, self._asked, reply, kept.blocks)
        self._runtime.turn.streaming.clear()
        return cost

    def _on_attempt(self, item: Delta | Retry) -> None:
        self._on_stream(item)
        self._has_streamed = isinstance(item, Delta)
        if isinstance(item, Retry) and self._was_switched():
            raise _SwitchedError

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
