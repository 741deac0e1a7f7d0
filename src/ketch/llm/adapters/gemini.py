"""Google's Gemini API."""

from functools import partial
from typing import Any
from urllib.parse import quote

import msgspec

from ketch.llm import failures
from ketch.llm.adapters import wire
from ketch.llm.adapters.wire import Adapter, HttpRequest, Json
from ketch.llm.endpoint import Endpoint
from ketch.llm.failures import Cause, ModelError
from ketch.llm.framing.sse import EventParser
from ketch.llm.history import replayable_arguments
from ketch.llm.messages import (
    Block,
    Delta,
    Image,
    Message,
    Reply,
    Request,
    Seal,
    Stop,
    Text,
    Thinking,
    ToolAnswer,
    ToolCall,
    ToolSpec,
    Usage,
)
from ketch.text import well_formed

DIALECT = "gemini"
# Google's stand-in for the signature of a call that Gemini did not make.
_UNSIGNED = "skip_thought_signature_validator"
_STOPS: dict[str, Stop] = {"STOP": "end", "MAX_TOKENS": "length", "CONTINUATION": "length"}
_GARBLED = (
    *("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL"),
    *("TOO_MANY_TOOL_CALLS", "OTHER", "FINISH_REASON_UNSPECIFIED"),
)
_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_LITERALS = ("default", "enum", "examples")


def encode(endpoint: Endpoint, request: Request) -> HttpRequest:
    contents: list[Any] = []
    for before, message in zip([None, *request.messages], request.messages, strict=False):
        contents += wire.encoded_once(message, DIALECT, partial(_encode_message, before))
    generation: Json = {"maxOutputTokens": request.max_output_tokens}
    if thinking := _thinking(endpoint, request):
        generation["thinkingConfig"] = thinking
    body: Json = {"contents": contents, "generationConfig": generation}
    if request.system.strip():
        body["systemInstruction"] = {"parts": [{"text": request.system}]}
    if request.tools:
        body["tools"] = [{"functionDeclarations": [_encode_tool(tool) for tool in request.tools]}]
    model = quote(endpoint.model.removeprefix("models/"), safe="")
    url = wire.url_of(endpoint, f"/models/{model}:streamGenerateContent?alt=sse")
    return wire.post(endpoint, request, url, body)


def _thinking(endpoint: Endpoint, request: Request) -> Json:
    plan = endpoint.thinking(request.max_output_tokens)
    if plan.mode == "off":
        return {"thinkingBudget": 0}
    if plan.mode == "budget":
        return {"includeThoughts": True, "thinkingBudget": plan.budget}
    if plan.effort:
        return {"includeThoughts": True, "thinkingLevel": plan.effort.upper()}
    return {"includeThoughts": True} if plan.mode else {}


def _encode_tool(tool: ToolSpec) -> Json:
    schema = _without_const(tool.schema)
    return {"name": tool.name, "description": tool.description, "parametersJsonSchema": schema}


def _without_const(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_const(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    changed: Json = {}
    for keyword, value in schema.items():
        if keyword == "const":
            changed["enum"] = [value]
        elif keyword in _NAMED_SCHEMAS and isinstance(value, dict):
            changed[keyword] = {name: _without_const(each) for name, each in value.items()}
        elif keyword != "$schema":
            changed[keyword] = value if keyword in _LITERALS else _without_const(value)
    return changed


def _encode_message(before: Message | None, message: Message) -> list[Json]:
    parts = [part for block in message.blocks if (part := _encode_block(before, block))]
    for first_call in [part for part in parts if "functionCall" in part][:1]:
        first_call.setdefault("thoughtSignature", _UNSIGNED)
    if message.role == "assistant":
        return [{"role": "model", "parts": parts}]
    # A turn of results must hold nothing else.
    results = [part for part in parts if "functionResponse" in part]
    return [{"role": "user", "parts": each} for each in (results, parts[len(results) :]) if each]


def _encode_block(before: Message | None, block: Block) -> Json:
    match block:
        case Text():
            return {"text": block.text} | wire.sealed_fields(block.seal, DIALECT)
        case Thinking() if fields := wire.sealed_fields(block.seal, DIALECT):
            return {"text": block.text} | fields
        case Image():
            return {"inlineData": {"mimeType": block.media_type, "data": block.base64}}
        case ToolCall():
            arguments = msgspec.Raw(replayable_arguments(block))
            call = {"id": block.id, "name": block.name, "args": arguments}
            return {"functionCall": call} | wire.sealed_fields(block.seal, DIALECT)
        case ToolAnswer():
            result = {"id": block.call_id, "name": wire.called_name(before, block)}
            outcome = {"error" if block.is_error else "output": block.text}
            return {"functionResponse": {**result, "response": outcome}}
    return {}


class _Shape(msgspec.Struct, rename="camel"):
    pass


class _Call(_Shape):
    id: str | None = None
    name: str | None = None
    args: Any = None


class _Part(_Shape):
    text: str | None = None
    thought: bool | None = None
    thought_signature: str | None = None
    function_call: _Call | None = None

    def continues(self, earlier: "_Part") -> bool:
        """A signature belongs to its own part, which must go back unmerged."""
        is_plain = not any(p.thought_signature or p.function_call for p in (self, earlier))
        return is_plain and bool(self.thought) == bool(earlier.thought)

    def finished(self, text: str) -> Block | None:
        fields: Json = {"thought": True} if self.thought else {}
        fields["thoughtSignature"] = self.thought_signature
        seal = Seal(DIALECT, fields) if self.thought_signature else None
        if call := self.function_call:
            arguments = well_formed(wire.arguments_text(call.args)) or "{}"
            return ToolCall(call.id or "", call.name or "", arguments, seal)
        # Blank text is not sent again, so a signature on it travels as reasoning.
        if self.thought or (seal and not text.strip()):
            return Thinking(text, seal=seal)
        return Text(text, seal) if text else None


class _Content(_Shape):
    parts: list[_Part] | None = None


class _Candidate(_Shape):
    content: _Content | None = None
    finish_reason: str | None = None


class _Usage(_Shape):
    prompt_token_count: int | None = None
    cached_content_token_count: int | None = None
    candidates_token_count: int | None = None
    thoughts_token_count: int | None = None

    def counted(self) -> Usage:
        output = (self.candidates_token_count or 0) + (self.thoughts_token_count or 0)
        cached = self.cached_content_token_count or 0
        return Usage.of_whole_prompt(self.prompt_token_count or 0, output, cached, 0)


class _Feedback(_Shape):
    block_reason: str | None = None


class _Chunk(_Shape):
    candidates: list[_Candidate] | None = None
    usage_metadata: _Usage | None = None
    prompt_feedback: _Feedback | None = None
    error: Any = None


class GeminiAssembler:
    def __init__(self) -> None:
        # No event says so: usage or a signature may follow the finish reason.
        self.is_done = False
        self.usage = Usage()
        self._runs: list[list[_Part]] = []
        self._finish_reason: str | None = None

    def feed(self, data: str) -> list[Delta]:
        if data.strip() == "[DONE]":
            return []
        chunk = wire.decode_event(data, _Chunk)
        if chunk.error:
            raise failures.from_stream(chunk.error)
        if chunk.usage_metadata and chunk.usage_metadata.prompt_token_count:
            self.usage = chunk.usage_metadata.counted()
        if chunk.prompt_feedback and chunk.prompt_feedback.block_reason:
            self._finish_reason = "SAFETY"
        candidate = chunk.candidates[0] if chunk.candidates else _Candidate()
        self._finish_reason = candidate.finish_reason or self._finish_reason
        deltas = [self._take(part) for part in (candidate.content or _Content()).parts or []]
        return [delta for delta in deltas if delta.text]

    def _take(self, part: _Part) -> Delta:
        if self._runs and part.continues(self._runs[-1][-1]):
            self._runs[-1].append(part)
        else:
            self._runs.append([part])
        if part.function_call:
            return Delta("call", wire.arguments_text(part.function_call.args) or "{}")
        return Delta("thinking" if part.thought else "text", part.text or "")

    def finish(self) -> Reply:
        reason = self._finish_reason
        if reason is None:
            raise wire.cut_stream()
        if reason == "MISSING_THOUGHT_SIGNATURE":
            raise ModelError("the history lacks a thought signature", Cause.BAD_REASONING)
        if reason in _GARBLED:
            raise wire.garbled(reason)
        blocks = [
            run[0].finished(well_formed("".join(part.text or "" for part in run)))
            for run in self._runs
        ]
        message = Message("assistant", [block for block in blocks if block is not None])
        return Reply(message, _STOPS.get(reason, "refusal"), self.usage)


ADAPTER = Adapter(encode, EventParser, GeminiAssembler)
