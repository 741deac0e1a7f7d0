"""Turn what a program reports into the session's entries, events and costs."""

import msgspec

from ketch.config.settings import PermissionMode
from ketch.engine import calling, consulting, policies, profiles
from ketch.engine.entries import ModelReply
from ketch.engine.events import Notice, ReplyFinished, TextDelta, ThinkingDelta
from ketch.engine.runtime import Runtime
from ketch.engine.turn import Spend
from ketch.features.external.calls import Calls
from ketch.features.external.outbox import Outbox
from ketch.features.external.program import Call, Permit
from ketch.llm.endpoint import Endpoint
from ketch.llm.messages import Block, Message, Reply, Stop, Text, ToolCall, Usage
from ketch.text import well_formed


class SessionHost:
    def __init__(self, runtime: Runtime, outbox: Outbox) -> None:
        self._runtime = runtime
        self._outbox = outbox
        self.calls = Calls(runtime, self._store_call)
        # Held back until it is known whether a call follows, or the turn ends with it.
        self._said = ""
        self._unshown = Spend()
        self._priced: dict[str, Endpoint] = {}

    @property
    def mode(self) -> PermissionMode:
        return self._runtime.mode

    async def keep_session(self, session_id: str) -> None:
        await self._outbox.confirm_first(well_formed(session_id))

    def stream_text(self, piece: str) -> None:
        self._runtime.turn.streaming.append(well_formed(piece))
        self._runtime.bus.emit(TextDelta(well_formed(piece)))

    def stream_thinking(self, piece: str) -> None:
        self._runtime.bus.emit(ThinkingDelta(well_formed(piece)))

    async def say(self, text: str) -> None:
        turn = self._runtime.turn
        if text.strip():
            # Its model has seen results as they were, and may repeat a secret.
            text = self._runtime.secrets.redact(well_formed(text))
            if not turn.streaming:
                self.stream_text(f"\n\n{text}" if self._said else text)
            turn.answer = text
            self._said = f"{self._said}\n\n{turn.answer}" if self._said else turn.answer
        turn.streaming.clear()

    async def start_call(self, call: Call) -> None:
        await self.calls.start(call)

    async def permit(self, call: Call) -> Permit:
        # The one moment in a turn at which the program waits for ketch.
        await calling.require_money(self._runtime)
        policies.require_allowance(self._runtime.settings, self._runtime.turn)
        return await self.calls.permit(call)

    async def finish_call(self, call_id: str, text: str, is_error: bool = False) -> None:
        await self.calls.finish(call_id, text, is_error)

    async def ask(
        self, question: str, options: list[str], detail: str = "", takes_text: bool = True
    ) -> str | None:
        if not consulting.is_attended(self._runtime):
            return None
        return await consulting.choose(self._runtime, question, options, detail, "text", takes_text)

    async def spend(self, usage: Usage, cost_usd: float | None, model: str = "") -> None:
        runtime = self._runtime
        endpoint = await self._with_prices(well_formed(model) or runtime.endpoint.model)
        reply = Reply(Message("assistant", []), "end", usage, cost_usd)
        cost = await calling.record(runtime, endpoint, reply, [])
        runtime.turn.model_calls += 1
        self._unshown.add(usage, cost)
        if cost is None:
            calling.admit(runtime, endpoint)  # which refuses if there is a budget to keep

    def inform(self, text: str) -> None:
        self._runtime.bus.emit(Notice(self._runtime.secrets.redact(text)))

    def warn(self, text: str) -> None:
        self._runtime.warn(self._runtime.secrets.redact(text))

    async def end_turn(self, is_whole: bool) -> None:
        await self.calls.abandon()
        await self._store([], "end" if is_whole else "pause")

    async def leave_off(self) -> None:
        """Keep what a turn that was cut short had come to."""
        await self.calls.abandon()
        await self.say("".join(self._runtime.turn.streaming))
        if self._said:
            await self._store([], "pause")

    async def _store_call(self, call: ToolCall) -> None:
        await self._store([call], "end")

    async def _store(self, calls: list[ToolCall], stop: Stop) -> None:
        """Its cost has been stored apart, as programs report that at other moments."""
        runtime, text, spent = self._runtime, self._said, self._unshown
        self._said, self._unshown = "", Spend()
        blocks: list[Block] = [Text(text), *calls] if text else [*calls]
        if blocks:
            reply = ModelReply(runtime.endpoint.name, blocks, stop, Usage(), 0.0)
            await runtime.conversation.append(reply)
        runtime.bus.emit(ReplyFinished(text, len(calls), spent.usage, spent.cost_usd))

    async def _with_prices(self, model: str) -> Endpoint:
        runtime = self._runtime
        if model not in self._priced:
            endpoint = profiles.endpoint_of(runtime.endpoint.provider, model)
            overrides = runtime.settings.models.get(model, endpoint.overrides)
            plain = msgspec.structs.replace(endpoint, overrides=overrides)
            priced = await runtime.models.catalog.described(plain, may_ask=False)
            self._priced[model] = msgspec.structs.replace(priced, is_described=True)
        return self._priced[model]
