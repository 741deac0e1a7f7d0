"""Amazon Bedrock's Converse API."""

from functools import partial
from typing import Any
from urllib.parse import quote

import msgspec

from ketch.llm import failures
from ketch.llm.adapters import wire
from ketch.llm.adapters.anthropic import thinking_fields
from ketch.llm.adapters.wire import Adapter, HttpRequest, Json
from ketch.llm.catalog.families import makers_name
from ketch.llm.endpoint import Endpoint
from ketch.llm.framing.eventstream import FrameParser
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
    ToolSpec,
    Usage,
)
from ketch.text import well_formed

_CACHE_POINT = {"cachePoint": {"type": "default"}}
_WITHOUT_CACHE = ("claude-3-haiku", "claude-3-sonnet", "claude-3-opus", "claude-3-5-sonnet")
# These refuse a turn that has both tool blocks and others.
_TOOLS_APART = ("llama", "mistral", "mixtral", "pixtral")
_BRIDGE = {"role": "assistant", "content": [{"text": "Noted."}]}
_STOPS: dict[str, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "guardrail_intervened": "refusal",
    "content_filtered": "refusal",
    "refusal": "refusal",
}
_GARBLED = ("malformed_tool_use", "malformed_model_output")
_STATUSES = {"validationException": 400, "throttlingException": 429}


def encode(endpoint: Endpoint, request: Request) -> HttpRequest:
    # Other makers' models refuse cache points, Claude's reasoning and a result's status.
    name = makers_name(endpoint.model)
    is_claude = name.startswith("claude")
    can_cache = is_claude and not name.startswith(_WITHOUT_CACHE)
    marked = wire.cache_marks(request) if can_cache else set()
    is_apart = name.startswith(_TOOLS_APART)
    encode_one = _encode_apart if is_apart else partial(_encode_message, is_claude)
    messages: list[Any] = []
    for at, message in enumerate(request.messages):
        if at in marked:
            messages += encode_one(message)
            messages[-1]["content"].append(_CACHE_POINT)
        else:
            messages += wire.encoded_once(message, f"bedrock {name}", encode_one)
    body: Json = {"messages": messages, "inferenceConfig": {"maxTokens": request.max_output_tokens}}
    if request.system.strip():
        body["system"] = [{"text": request.system}, *([_CACHE_POINT] if can_cache else [])]
    if tools := request.tools or _tools_in_history(request):
        body["toolConfig"] = {"tools": [_encode_tool(tool) for tool in tools]}
    if is_claude and (fields := thinking_fields(endpoint, request)):
        body["additionalModelRequestFields"] = fields
    url = wire.url_of(endpoint, f"/model/{quote(endpoint.model, safe='')}/converse-stream")
    return wire.post(endpoint, request, url, body)


def _tools_in_history(request: Request) -> list[ToolSpec]:
    """A history with calls is refused unless some tools are declared."""
    names = dict.fromkeys(call.name for message in request.messages for call in message.calls)
    return [ToolSpec(name, "No longer available.", {"type": "object"}) for name in names]


def _encode_tool(tool: ToolSpec) -> Json:
    described = {"name": tool.name, "description": tool.description or tool.name}
    return {"toolSpec": {**described, "inputSchema": {"json": tool.schema}}}


def _encode_message(is_claude: bool, message: Message) -> list[Json]:
    content = [part for block in message.blocks if (part := _encode_block(is_claude, block))]
    return [{"role": message.role, "content": content}]


def _encode_apart(message: Message) -> list[Json]:
    tools: list[Block] = []
    others: list[Block] = []
    for block in message.blocks:
        (tools if isinstance(block, ToolCall | ToolAnswer) else others).append(block)
    turns = _encode_message(False, Message(message.role, tools or others))
    if tools and others and message.role == "user":
        turns += [_BRIDGE, *_encode_message(False, Message("user", others))]
    return turns


def _encode_block(is_claude: bool, block: Block) -> Json:
    match block:
        case Text():
            return {"text": block.text}
        case Image():
            kind = block.media_type.removeprefix("image/")
            return {"image": {"format": kind, "source": {"bytes": block.base64}}}
        case Thinking() if is_claude and block.signature:
            signed = {"text": block.text, "signature": block.signature}
            return {"reasoningContent": {"reasoningText": signed}}
        case RedactedThinking() if is_claude:
            return {"reasoningContent": {"redactedContent": block.data}}
        case ToolCall():
            arguments = msgspec.Raw(replayable_arguments(block))
            return {"toolUse": {"toolUseId": block.id, "name": block.name, "input": arguments}}
        case ToolAnswer():
            text = block.text if is_claude else wire.answer_text(block)
            status = {"status": "error"} if is_claude and block.is_error else {}
            return {
                "toolResult": {"toolUseId": block.call_id, "content": [{"text": text}], **status}
            }
    return {}


class _Shape(msgspec.Struct, rename="camel"):
    pass


class _ToolUse(_Shape):
    tool_use_id: str | None = None
    name: str | None = None
    input: Any = None


class _Reasoning(_Shape):
    text: str | None = None
    signature: str | None = None
    redacted_content: str | None = None


class _Part(_Shape):
    text: str | None = None
    tool_use: _ToolUse | None = None
    reasoning_content: _Reasoning | None = None


class _BlockEvent(_Shape):
    content_block_index: int = 0
    start: _Part | None = None
    delta: _Part | None = None


class _Usage(_Shape):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_write_input_tokens: int = 0


class _Ending(_Shape):
    stop_reason: str | None = None
    usage: _Usage | None = None


class _Failure(_Shape):
    kind: str
    body: str


class _Event(_Shape):
    content_block_start: _BlockEvent | None = None
    content_block_delta: _BlockEvent | None = None
    message_stop: _Ending | None = None
    metadata: _Ending | None = None
    failure: _Failure | None = None


class ConverseAssembler:
    def __init__(self) -> None:
        self.is_done = False
        self.usage = Usage()
        self._parts: dict[int, list[_Part]] = {}
        self._stop_reason: str | None = None

    def feed(self, data: str) -> list[Delta]:
        event = wire.decode_event(data, _Event)
        if event.failure:
            status = _STATUSES.get(event.failure.kind, 500)
            raise failures.from_response(status, {}, event.failure.body)
        if event.message_stop:
            self._stop_reason = event.message_stop.stop_reason or "end_turn"
        if event.metadata and event.metadata.usage:
            self.usage = Usage.reported(*msgspec.structs.astuple(event.metadata.usage))
            self.is_done = self._stop_reason is not None
        about = event.content_block_start or event.content_block_delta
        if about is None or (part := about.start or about.delta) is None:
            return []
        self._parts.setdefault(about.content_block_index, []).append(part)
        delta = _delta_of(part)
        return [delta] if delta.text else []

    def finish(self) -> Reply:
        if self._stop_reason is None:
            raise wire.cut_stream()
        if self._stop_reason in _GARBLED:
            raise wire.garbled(self._stop_reason)
        blocks = [_block_of(self._parts[index]) for index in sorted(self._parts)]
        return Reply(Message("assistant", blocks), _STOPS.get(self._stop_reason, "end"), self.usage)


def _delta_of(part: _Part) -> Delta:
    if part.tool_use:
        return Delta("call", wire.arguments_text(part.tool_use.input))
    if part.reasoning_content:
        return Delta("thinking", part.reasoning_content.text or "")
    return Delta("text", part.text or "")


def _block_of(parts: list[_Part]) -> Block:
    text = well_formed("".join(_delta_of(part).text for part in parts))
    if call := parts[0].tool_use:
        return ToolCall(call.tool_use_id or "", call.name or "", text or "{}")
    reasoning = [part.reasoning_content for part in parts if part.reasoning_content]
    if hidden := [each.redacted_content for each in reasoning if each.redacted_content]:
        return RedactedThinking(_joined_base64(hidden))
    if reasoning:
        return Thinking(text, "".join(each.signature or "" for each in reasoning) or None)
    return Text(text)


def _joined_base64(pieces: list[str]) -> str:
    from base64 import b64decode, b64encode

    try:
        return b64encode(b"".join(map(b64decode, pieces))).decode()
    except ValueError as error:
        raise wire.garbled("its hidden reasoning is not base64") from error


ADAPTER = Adapter(encode, FrameParser, ConverseAssembler)
