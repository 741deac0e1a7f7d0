"""OpenAI's Responses API: replies."""

from typing import Any

import msgspec

from ketch.llm import failures
from ketch.llm.adapters import wire
from ketch.llm.adapters.wire import Json
from ketch.llm.messages import (
    Block,
    Delta,
    Message,
    Reply,
    Seal,
    Stop,
    Text,
    Thinking,
    ToolCall,
    Usage,
)
from ketch.text import well_formed

DIALECT = "openai-responses"
_ITEM_TYPES = {
    "response.output_text.delta": "message",
    "response.refusal.delta": "message",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.function_call_arguments.delta": "function_call",
}
_ENDINGS = ("response.completed", "response.incomplete")


class _Part(msgspec.Struct, omit_defaults=True):
    type: str
    text: str | None = None
    refusal: str | None = None


class _Item(msgspec.Struct, omit_defaults=True):
    type: str
    id: str | None = None
    status: str | None = None
    phase: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | dict[str, Any] | None = None
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    encrypted_content: str | None = None


class _InputDetails(msgspec.Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(msgspec.Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: _InputDetails | None = None

    def counted(self) -> Usage:
        details = self.input_tokens_details or _InputDetails()
        cached = (details.cached_tokens or 0, details.cache_write_tokens or 0)
        return Usage.of_whole_prompt(self.input_tokens or 0, self.output_tokens or 0, *cached)


class _Incomplete(msgspec.Struct):
    reason: str | None = None


class _Response(msgspec.Struct):
    status: str | None = None
    output: list[_Item] | None = None
    usage: _Usage | None = None
    incomplete_details: _Incomplete | None = None
    error: Any = None


class _Event(msgspec.Struct):
    type: str = ""
    output_index: int | None = None
    item_id: str | None = None
    item: _Item | None = None
    delta: Any = None
    response: _Response | None = None
    error: Any = None
    code: Any = None
    message: Any = None


class _Draft(msgspec.Struct):
    item: _Item
    pieces: list[str] = []
    is_done: bool = False

    def finished(self, keeps_ids: bool) -> Block | None:
        item, streamed = self.item, "".join(self.pieces)
        seal = None
        if keeps_ids and item.id:
            seal = Seal(DIALECT, {"id": item.id, "status": item.status or "completed"})
        if item.type == "message":
            text = "".join(part.text or part.refusal or "" for part in item.content or [])
            if seal and not (text or streamed).strip():
                # Blank text is not sent again, but reasoning is refused without its follower.
                return Thinking("", seal=self._whole())
            return Text(well_formed(text or streamed), seal, item.phase)
        if item.type == "function_call":
            arguments = well_formed(wire.arguments_text(item.arguments) or streamed) or "{}"
            return ToolCall(item.call_id or "", item.name or "", arguments, seal)
        if item.type == "reasoning":
            text = "\n\n".join(part.text or "" for part in item.summary or item.content or [])
            return Thinking(
                well_formed(text or streamed), seal=self._whole() if keeps_ids else None
            )
        return None

    def _whole(self) -> Seal:
        fields: Json = msgspec.to_builtins(self.item)
        fields.setdefault("summary" if self.item.type == "reasoning" else "content", [])
        if self.item.type == "message":
            fields["role"] = "assistant"
        for part in [*fields.get("summary", []), *fields.get("content", [])]:
            part["text"] = well_formed(part.get("text", ""))
            if part["type"] == "output_text":
                part["annotations"] = []
        return Seal(DIALECT, fields)


class ResponsesAssembler:
    def __init__(self) -> None:
        self.is_done = False
        self.usage = Usage()
        self._drafts: dict[int | str | None, _Draft] = {}
        self._stop: Stop = "end"

    def feed(self, data: str) -> list[Delta]:
        if data.strip() == "[DONE]":
            return []
        event = wire.decode_event(data, _Event)
        response = event.response or _Response()
        self.usage = response.usage.counted() if response.usage else self.usage
        if event.error or response.error or event.type in ("error", "response.failed"):
            bare = {"code": event.code, "message": event.message or "the reply failed"}
            raise failures.from_stream(event.error or response.error or bare)
        if event.type in _ENDINGS:
            self._end(event.type, response)
        elif event.item is not None:
            draft = self._draft(event, event.item)
            draft.item, draft.is_done = event.item, event.type == "response.output_item.done"
        elif event.type in _ITEM_TYPES and isinstance(event.delta, str) and event.delta:
            return [self._extend(event, _ITEM_TYPES[event.type])]
        elif event.type == "response.reasoning_summary_part.done":
            return [Delta("thinking", "\n\n")]
        return []

    def _draft(self, event: _Event, item: _Item) -> _Draft:
        """Servers leave out the index or the id."""
        label = event.item_id or item.id or item.call_id
        key = label if event.output_index is None else event.output_index
        return self._drafts.setdefault(key, _Draft(item))

    def _extend(self, event: _Event, item_type: str) -> Delta:
        self._draft(event, _Item(item_type)).pieces.append(event.delta)
        if item_type == "function_call":
            return Delta("call", event.delta)
        return Delta("text" if item_type == "message" else "thinking", event.delta)

    def _end(self, ending: str, response: _Response) -> None:
        self.is_done = True
        final = response.output or []
        if not self._drafts:
            self._drafts = {at: _Draft(item) for at, item in enumerate(final)}
        if [item.type for item in final] == [item.type for item in self._items()]:
            # Some servers never close an item, and give it whole only here.
            for draft, item in zip(self._drafts.values(), final, strict=True):
                draft.item = draft.item if draft.is_done else item
        # Azure gives the encrypted reasoning only here.
        encrypted = {item.id: item.encrypted_content for item in final}
        for item in self._items():
            item.encrypted_content = item.encrypted_content or encrypted.get(item.id)
        reason = response.incomplete_details.reason if response.incomplete_details else None
        has_refusal = any(part.refusal for item in self._items() for part in item.content or [])
        if reason == "content_filter" or has_refusal:
            self._stop = "refusal"
        elif ending == "response.incomplete" or response.status == "incomplete":
            self._stop = "length"

    def _items(self) -> list[_Item]:
        return [draft.item for draft in self._drafts.values()]

    def finish(self) -> Reply:
        if not self.is_done:
            raise wire.cut_stream()
        # An id that is sent back without its reasoning is refused.
        keeps_ids = all(
            item.encrypted_content for item in self._items() if item.type == "reasoning"
        )
        blocks = [draft.finished(keeps_ids) for draft in self._drafts.values()]
        message = Message("assistant", [block for block in blocks if block is not None])
        return Reply(message, self._stop, self.usage)
