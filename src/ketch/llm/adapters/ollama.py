"""Ollama's own chat API. Its /v1 cannot set the window, and drops what does not fit unsaid."""

from functools import partial
from typing import Any

import msgspec

from ketch.llm import failures
from ketch.llm.adapters import wire
from ketch.llm.adapters.think_tags import Speech
from ketch.llm.adapters.wire import Adapter, HttpRequest, Json
from ketch.llm.endpoint import Endpoint
from ketch.llm.framing.ndjson import LineParser
from ketch.llm.history import replayable_arguments
from ketch.llm.messages import (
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

DIALECT = "ollama"
# The server takes memory for the whole window, so a model's largest is not asked for unbidden.
USUAL_WINDOW = 32_768
# After this many repeats of one token, the server ends the stream without a word.
_MOST_REPEATS = 30


def encode(endpoint: Endpoint, request: Request) -> HttpRequest:
    messages: list[Any] = []
    if request.system.strip():
        messages.append({"role": "system", "content": request.system})
    for before, message in zip([None, *request.messages], request.messages, strict=False):
        messages += wire.encoded_once(message, DIALECT, partial(_encode_message, before))
    window = endpoint.info.window or USUAL_WINDOW
    body: Json = {
        "model": endpoint.model,
        "stream": True,
        "truncate": False,
        "shift": False,
        "options": {"num_ctx": window, "num_predict": request.max_output_tokens},
        "messages": messages,
    }
    plan = endpoint.thinking(request.max_output_tokens)
    if plan.mode is not None:
        level = "high" if plan.effort == "xhigh" else plan.effort
        body["think"] = plan.mode != "off" and (level or True)
    if request.tools:
        body["tools"] = [_encode_tool(tool) for tool in request.tools]
    return wire.post(endpoint, request, wire.url_of(endpoint, "/api/chat", shed="/v1"), body)


def _encode_tool(tool: ToolSpec) -> Json:
    function = wire.function_of(tool) | {"parameters": _without_booleans(tool.schema)}
    return {"type": "function", "function": function}


def _without_booleans(schema: object) -> Json:
    """`true` is the schema of any value, but the server refuses a request that has one."""
    if not isinstance(schema, dict):
        return {}
    plain = dict(schema)
    if isinstance(properties := schema.get("properties"), dict):
        plain["properties"] = {
            name: _without_booleans(each) for name, each in properties.items() if each is not False
        }
    if isinstance(choices := schema.get("anyOf"), list):
        plain["anyOf"] = [_without_booleans(each) for each in choices if each is not False]
    return plain


def _encode_message(before: Message | None, message: Message) -> list[Json]:
    if message.role == "assistant":
        return [_encode_reply(message)]
    encoded: list[Json] = []
    for block in message.blocks:
        if isinstance(block, ToolAnswer):
            labels = {"tool_name": wire.called_name(before, block), "tool_call_id": block.call_id}
            encoded.append({"role": "tool", **labels, "content": wire.answer_text(block)})
    text = "\n\n".join(block.text for block in message.blocks if isinstance(block, Text))
    images = [block.base64 for block in message.blocks if isinstance(block, Image)]
    if text or images:
        encoded.append({"role": "user", "content": text, **({"images": images} if images else {})})
    return encoded


def _encode_reply(message: Message) -> Json:
    encoded: Json = {"role": "assistant", "content": message.text}
    for block in message.blocks:
        if isinstance(block, Thinking) and block.seal == Seal(DIALECT):
            encoded["thinking"] = block.text
    for call in message.calls:
        function = {"name": call.name, "arguments": msgspec.Raw(replayable_arguments(call))}
        encoded.setdefault("tool_calls", []).append({"id": call.id, "function": function})
    return encoded


class _Function(msgspec.Struct):
    name: str = ""
    arguments: Any = None


class _Call(msgspec.Struct):
    function: _Function
    id: str | None = None


class _Message(msgspec.Struct):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[_Call] | None = None


class _Line(msgspec.Struct):
    message: _Message | None = None
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: int | None = None
    prompt_eval_cached_count: int | None = None
    eval_count: int | None = None
    error: Any = None


class OllamaAssembler:
    def __init__(self) -> None:
        self.is_done = False
        self.usage = Usage()
        self._speech = Speech()
        self._calls: list[ToolCall] = []
        self._stop: Stop = "end"
        self._last_token, self._repeats = "", 0

    def feed(self, data: str) -> list[Delta]:
        line = wire.decode_event(data, _Line)
        if line.error:
            raise failures.from_stream(line.error)
        message = line.message or _Message()
        token = (message.thinking or message.content or "").strip()
        self._repeats = self._repeats + 1 if token == self._last_token else 0
        self._last_token = token
        deltas = self._speech.add(message.thinking, message.content)
        for call in message.tool_calls or []:
            arguments = well_formed(wire.arguments_text(call.function.arguments)) or "{}"
            self._calls.append(ToolCall(call.id or "", call.function.name, arguments))
            deltas.append(Delta("call", arguments))
        if line.done:
            self.is_done, self._stop = True, "length" if line.done_reason == "length" else "end"
            prompt, cached = line.prompt_eval_count or 0, line.prompt_eval_cached_count or 0
            self.usage = Usage.of_whole_prompt(prompt, line.eval_count or 0, cached, 0)
            deltas += self._speech.flush()
        return deltas

    def finish(self) -> Reply:
        if not self.is_done and self._repeats >= _MOST_REPEATS:
            raise wire.garbled("it repeated one token until the server stopped it")
        if not self.is_done:
            raise wire.cut_stream()
        blocks = [*self._speech.blocks(Seal(DIALECT)), *self._calls]
        return Reply(Message("assistant", blocks), self._stop, self.usage)


ADAPTER = Adapter(encode, LineParser, OllamaAssembler, streams_as_json=True)
