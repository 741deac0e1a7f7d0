"""OpenAI's Chat Completions API, and the many servers that copy it."""

import json
from typing import Any

import msgspec

from ketch.llm import failures
from ketch.llm.endpoint import Endpoint
from ketch.llm.history import is_json_object, replayable_arguments
from ketch.llm.messages import (
    Block,
    Delta,
    Image,
    Message,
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
from ketch.llm.wire import Adapter, HttpRequest, cut_stream, decode_event, encoded_once
from ketch.text import well_formed

_STOPS: dict[str, Stop] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "refusal",
}
_FAILED_FINISHES = ("error", "insufficient_system_resource")


def encode(endpoint: Endpoint, request: Request) -> HttpRequest:
    messages: list[Any] = [{"role": "system", "content": request.system}]
    for message in request.messages:
        messages += encoded_once(message, "openai", _encode_message)
    if request.must_call and endpoint.quirks.call_opening:
        messages.append({"role": "assistant", "content": endpoint.quirks.call_opening})
    body: dict[str, Any] = {
        "model": endpoint.model,
        endpoint.quirks.limit_field: request.max_output_tokens,
        "stream": True,
        "stream_options": {"include_usage": True},
        "messages": messages,
        **endpoint.quirks.extra_body,
    }
    if request.tools:
        body["tools"] = [_encode_tool(tool) for tool in request.tools]
        if endpoint.info.thinking == "off_with_tools":
            body["reasoning_effort"] = "none"
    if endpoint.quirks.takes_cache_key and request.cache_key:
        body["prompt_cache_key"] = request.cache_key
    headers = {"content-type": "application/json"}
    if endpoint.api_key:
        headers["authorization"] = f"Bearer {endpoint.api_key}"
    url = endpoint.api_base.removesuffix("/chat/completions") + "/chat/completions"
    return HttpRequest(url, headers, msgspec.json.encode(body))


def _encode_tool(tool: ToolSpec) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}


def _encode_message(message: Message) -> list[dict[str, Any]]:
    return _encode_user(message) if message.role == "user" else [_encode_reply(message)]


def _encode_user(message: Message) -> list[dict[str, Any]]:
    encoded: list[dict[str, Any]] = []
    parts: list[dict[str, Any]] = []
    for block in message.blocks:
        if isinstance(block, ToolAnswer):
            text = f"Error: {block.text}" if block.is_error else block.text
            encoded.append({"role": "tool", "tool_call_id": block.call_id, "content": text})
        elif isinstance(block, Text):
            parts.append({"type": "text", "text": block.text})
        elif isinstance(block, Image):
            url = f"data:{block.media_type};base64,{block.base64}"
            parts.append({"type": "image_url", "image_url": {"url": url}})
    if any(part["type"] == "image_url" for part in parts):
        encoded.append({"role": "user", "content": parts})
    elif parts:
        encoded.append({"role": "user", "content": "\n\n".join(part["text"] for part in parts)})
    return encoded


def _encode_reply(message: Message) -> dict[str, Any]:
    encoded: dict[str, Any] = {"role": "assistant", "content": message.text}
    if message.calls:
        encoded["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": replayable_arguments(call)},
            }
            for call in message.calls
        ]
    return encoded


class _Function(msgspec.Struct):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _CallDelta(msgspec.Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _ContentPart(msgspec.Struct):
    text: str | None = None
    thinking: "str | list[_ContentPart] | None" = None


def _text_in(content: str | list[_ContentPart] | None) -> str:
    if isinstance(content, list):
        return "".join(part.text or "" for part in content)
    return content or ""


class _Delta(msgspec.Struct):
    # Mistral sends a list of parts, with its reasoning among them.
    content: str | list[_ContentPart] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_CallDelta] | None = None

    def thinking(self) -> str:
        parts = self.content if isinstance(self.content, list) else []
        in_parts = "".join(_text_in(part.thinking) for part in parts)
        return self.reasoning_content or self.reasoning or in_parts


class _PromptDetails(msgspec.Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None
    prompt_cache_hit_tokens: int | None = None

    def counted(self) -> Usage:
        details = self.prompt_tokens_details or _PromptDetails()
        read = details.cached_tokens or self.prompt_cache_hit_tokens or 0
        written = details.cache_write_tokens or 0
        uncached = max(0, (self.prompt_tokens or 0) - read - written)
        return Usage(uncached, self.completion_tokens or 0, read, written)


class _Choice(msgspec.Struct):
    delta: _Delta | None = None
    finish_reason: str | None = None
    usage: _Usage | None = None


class _Chunk(msgspec.Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


class _CallDraft(msgspec.Struct):
    index: int | None
    id: str = ""
    name: str = ""
    pieces: list[str] = []


class ChatAssembler:
    def __init__(self) -> None:
        self.is_done = False
        self._said: list[Delta] = []
        self._calls: list[_CallDraft] = []
        self._usage = Usage()
        self._finish_reason: str | None = None

    def feed(self, data: str) -> list[Delta]:
        if data.strip() == "[DONE]":
            self.is_done = True
            return []
        chunk = decode_event(data, _Chunk)
        if chunk.error:
            raise failures.from_stream(chunk.error)
        choice = chunk.choices[0] if chunk.choices else _Choice()
        if choice.finish_reason in _FAILED_FINISHES:
            raise failures.from_stream(f"the reply finished with {choice.finish_reason}")
        self._finish_reason = choice.finish_reason or self._finish_reason
        if usage := chunk.usage or choice.usage:
            self._usage = usage.counted()
        delta = choice.delta or _Delta()
        deltas = []
        if reasoning := delta.thinking():
            deltas.append(Delta("thinking", reasoning))
        if text := _text_in(delta.content) or delta.refusal:
            deltas.append(Delta("text", text))
        self._said += deltas
        return deltas + [self._extend_call(call) for call in delta.tool_calls or []]

    def _extend_call(self, delta: _CallDelta) -> Delta:
        function = delta.function or _Function()
        draft = self._draft_for(delta, starts_call=bool(function.name))
        draft.id = draft.id or delta.id or ""
        draft.name = draft.name or function.name or ""
        arguments = function.arguments or ""
        draft.pieces.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        return Delta("call", draft.pieces[-1])

    def _draft_for(self, delta: _CallDelta, starts_call: bool) -> _CallDraft:
        """Servers leave out the index or the id, or give every call index 0."""
        for draft in reversed(self._calls):
            same_index = delta.index is None or delta.index == draft.index
            has_other_id = bool(delta.id and draft.id and delta.id != draft.id)
            is_unlabelled = delta.index is None and not delta.id
            if same_index and not (starts_call and (has_other_id or is_unlabelled)):
                if delta.index is None and has_other_id:
                    continue
                return draft
        self._calls.append(_CallDraft(delta.index))
        return self._calls[-1]

    def finish(self) -> Reply:
        if self._finish_reason is None and not (self.is_done and self._looks_whole()):
            raise cut_stream()
        blocks: list[Block] = []
        if thinking := self._joined("thinking"):
            blocks.append(Thinking(thinking))
        if text := self._joined("text"):
            blocks.append(Text(text))
        for draft in self._calls:
            arguments = well_formed("".join(draft.pieces)) or "{}"
            blocks.append(ToolCall(draft.id, draft.name, arguments))
        stop = _STOPS.get(self._finish_reason or "", "end")
        return Reply(Message("assistant", blocks), stop, self._usage)

    def _looks_whole(self) -> bool:
        """Some servers give no finish reason. A gateway also says [DONE] when its source died."""
        if not self._said and not self._calls:
            return False
        return all(is_json_object("".join(draft.pieces)) for draft in self._calls)

    def _joined(self, kind: str) -> str:
        return well_formed("".join(delta.text for delta in self._said if delta.kind == kind))


ADAPTER = Adapter(encode, ChatAssembler)
