"""Anthropic's Messages API."""

import json
from typing import Any

import msgspec

from ketch.llm import failures
from ketch.llm.adapters import wire
from ketch.llm.adapters.wire import Adapter, HttpRequest, Json
from ketch.llm.catalog.families import makers_name
from ketch.llm.endpoint import Endpoint
from ketch.llm.framing.sse import EventParser
from ketch.llm.history import replayable_arguments
from ketch.llm.messages import (
    Block,
    Delta,
    Image,
    Message,
    RedactedThinking,
    Reply,
    Request,
    Stop,
    Text,
    Thinking,
    ToolAnswer,
    ToolCall,
    Usage,
)
from ketch.text import well_formed

_CACHE_MARK = {"type": "ephemeral"}
_STOPS: dict[str, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
    "schema_enforcement_failed": "refusal",
    "pause_turn": "pause",
}


def encode(endpoint: Endpoint, request: Request) -> HttpRequest:
    marked = wire.cache_marks(request)
    messages: list[Any] = []
    for at, message in enumerate(request.messages):
        if at in marked:
            messages += _encode_message(message)
            messages[-1]["content"][-1]["cache_control"] = _CACHE_MARK
        else:
            messages += wire.encoded_once(message, "anthropic", _encode_message)
    body: Json = {
        "model": endpoint.model,
        "max_tokens": request.max_output_tokens,
        "stream": True,
        "messages": messages,
        **thinking_fields(endpoint, request),
    }
    if request.system.strip():
        body["system"] = [{"type": "text", "text": request.system, "cache_control": _CACHE_MARK}]
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
            for tool in request.tools
        ]
    return wire.post(endpoint, request, wire.url_of(endpoint, "/v1/messages", shed="/v1"), body)


def thinking_fields(endpoint: Endpoint, request: Request) -> Json:
    # Other makers' models, served in this format, do not take Claude's controls.
    if not makers_name(endpoint.model).startswith("claude") and not endpoint.overrides.efforts:
        return {}
    plan = endpoint.thinking(request.max_output_tokens)
    fields: Json = {"output_config": {"effort": plan.effort}} if plan.effort else {}
    if plan.mode == "adaptive":
        fields["thinking"] = {"type": "adaptive", "display": "summarized"}
    elif plan.mode == "budget":
        fields["thinking"] = {"type": "enabled", "budget_tokens": plan.budget}
    elif plan.mode == "off":
        fields["thinking"] = {"type": endpoint.info.controls.off_word}
    return fields


def _encode_message(message: Message) -> list[Json]:
    content = [
        _encode_block(block)
        for block in message.blocks
        if not (isinstance(block, Thinking) and block.signature is None)
    ]
    return [{"role": message.role, "content": content}]


def _encode_block(block: Block) -> Json:
    match block:
        case Text():
            return {"type": "text", "text": block.text}
        case Image():
            source = {"type": "base64", "media_type": block.media_type, "data": block.base64}
            return {"type": "image", "source": source}
        case Thinking():
            return {"type": "thinking", "thinking": block.text, "signature": block.signature}
        case RedactedThinking():
            return {"type": "redacted_thinking", "data": block.data}
        case ToolCall():
            arguments = msgspec.Raw(replayable_arguments(block))
            return {"type": "tool_use", "id": block.id, "name": block.name, "input": arguments}
        case ToolAnswer():
            result = {"type": "tool_result", "tool_use_id": block.call_id, "content": block.text}
            return {**result, "is_error": True} if block.is_error else result


class _Part(msgspec.Struct):
    """A content block as it starts, or a delta to a block or to the message."""

    type: str = ""
    id: str | None = None
    name: str | None = None
    input: Any = None
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None
    partial_json: str | None = None
    stop_reason: str | None = None


class _MessageStart(msgspec.Struct):
    usage: Json | None = None


class _Event(msgspec.Struct):
    type: str = ""
    index: int = 0
    message: _MessageStart | None = None
    content_block: _Part | None = None
    delta: _Part | None = None
    usage: Json | None = None
    error: Any = None


class _Draft(msgspec.Struct):
    start: _Part
    pieces: list[str]
    signature: str

    def finished(self) -> Block | None:
        text = well_formed("".join(self.pieces))
        match self.start.type:
            case "text":
                return Text(text)
            case "thinking":
                return Thinking(text, self.signature or None)
            case "redacted_thinking":
                return RedactedThinking(self.start.data or "")
            case "tool_use":
                arguments = text or json.dumps(self.start.input or {})
                return ToolCall(self.start.id or "", self.start.name or "", arguments)
        return None


class MessagesAssembler:
    def __init__(self) -> None:
        self.is_done = False
        self.usage = Usage()
        self._drafts: dict[int, _Draft] = {}
        self._tokens = dict.fromkeys(Usage.__struct_fields__, 0)
        self._stop_reason: str | None = None

    def feed(self, data: str) -> list[Delta]:
        event = wire.decode_event(data, _Event)
        if event.error:
            raise failures.from_stream(event.error)
        usage = (event.message.usage if event.message else event.usage) or {}
        for name, count in usage.items():
            # Counts only grow. Some gateways close with 0 for what they reported at the start.
            if name in self._tokens and type(count) is int:
                self._tokens[name] = max(count, self._tokens[name])
        if usage:
            self.usage = Usage.reported(*self._tokens.values())
        if event.type == "content_block_start" and event.content_block:
            self._drafts[event.index] = _Draft(event.content_block, [], "")
            return self._extend(event.index, event.content_block)
        if event.type == "content_block_delta" and event.delta and event.index in self._drafts:
            return self._extend(event.index, event.delta)
        if event.type == "message_delta" and event.delta:
            self._stop_reason = event.delta.stop_reason or self._stop_reason
        self.is_done = self.is_done or event.type == "message_stop"
        return []

    def _extend(self, index: int, part: _Part) -> list[Delta]:
        draft = self._drafts[index]
        draft.signature += part.signature or ""
        piece = part.text or part.thinking or part.partial_json
        if not piece:
            return []
        draft.pieces.append(piece)
        return [Delta("text" if part.text else "thinking" if part.thinking else "call", piece)]

    def finish(self) -> Reply:
        if not self.is_done:
            raise wire.cut_stream()
        blocks = [self._drafts[index].finished() for index in sorted(self._drafts)]
        message = Message("assistant", [block for block in blocks if block is not None])
        stop = _STOPS.get(self._stop_reason or "", "end")
        return Reply(message, stop, self.usage)


ADAPTER = Adapter(encode, EventParser, MessagesAssembler)
