"""OpenAI's Responses API, without state on the server: requests."""

from typing import Any

from ketch.llm.adapters import wire
from ketch.llm.adapters.openai_responses_stream import DIALECT, ResponsesAssembler
from ketch.llm.adapters.wire import Adapter, HttpRequest, Json
from ketch.llm.endpoint import Endpoint
from ketch.llm.framing.sse import EventParser
from ketch.llm.history import replayable_arguments
from ketch.llm.messages import Image, Message, Reply, Request, Text, Thinking, ToolAnswer, ToolCall

# The API refuses a lower limit.
_FEWEST_OUTPUT_TOKENS = 16


def encode(endpoint: Endpoint, request: Request) -> HttpRequest:
    items: list[Any] = []
    if request.system.strip():
        items.append({"role": "system", "content": request.system})
    for message in request.messages:
        items += wire.encoded_once(message, DIALECT, _encode_message)
    body: Json = {
        "model": endpoint.model,
        "max_output_tokens": _output_limit(request),
        "stream": True,
        "store": False,
        "input": items,
        **_reasoning(endpoint, request),
    }
    if request.tools:
        functions = map(wire.function_of, request.tools)
        body["tools"] = [{"type": "function", **each, "strict": False} for each in functions]
    if request.cache_key:
        body["prompt_cache_key"] = request.cache_key
    return wire.post(endpoint, request, wire.url_of(endpoint, "/responses", "/responses"), body)


def _output_limit(request: Request) -> int:
    return max(request.max_output_tokens, _FEWEST_OUTPUT_TOKENS)


def _was_cut_off(request: Request, reply: Reply) -> bool:
    """llama.cpp calls a response completed even when the limit cut it off."""
    return reply.usage.output_tokens == _output_limit(request)


def _reasoning(endpoint: Endpoint, request: Request) -> Json:
    plan = endpoint.thinking(request.max_output_tokens)
    if plan.mode == "off":
        has_word = endpoint.info.controls.off_word == "none"
        return {"reasoning": {"effort": "none"}} if has_word else {}
    if plan.mode is None and not plan.effort:
        return {}
    effort = {"effort": plan.effort} if plan.effort else {}
    return {"reasoning": {**effort, "summary": "auto"}, "include": ["reasoning.encrypted_content"]}


def _encode_message(message: Message) -> list[Json]:
    return _encode_user(message) if message.role == "user" else _encode_reply(message)


def _encode_user(message: Message) -> list[Json]:
    items: list[Json] = []
    parts: list[Json] = []
    for block in message.blocks:
        if isinstance(block, ToolAnswer):
            text = wire.answer_text(block)
            items.append({"type": "function_call_output", "call_id": block.call_id, "output": text})
        elif isinstance(block, Text):
            parts.append({"type": "input_text", "text": block.text})
        elif isinstance(block, Image):
            parts.append({"type": "input_image", "image_url": block.data_url, "detail": "auto"})
    return [*items, {"role": "user", "content": parts}] if parts else items


def _encode_reply(message: Message) -> list[Json]:
    items: list[Json] = []
    for block in message.blocks:
        if isinstance(block, Thinking) and (item := wire.sealed_fields(block.seal, DIALECT)):
            items.append(item)
        elif isinstance(block, Text):
            items.append(_encode_text(block))
        elif isinstance(block, ToolCall):
            call = {"call_id": block.id, "name": block.name}
            call["arguments"] = replayable_arguments(block)
            items.append(
                {"type": "function_call", **call} | wire.sealed_fields(block.seal, DIALECT)
            )
    while items and items[-1]["type"] == "reasoning":
        items.pop()  # it is refused without the item that it led to
    return items


def _encode_text(block: Text) -> Json:
    item: Json = {"type": "message", "role": "assistant", "content": block.text}
    if labels := wire.sealed_fields(block.seal, DIALECT):
        part = {"type": "output_text", "text": block.text, "annotations": []}
        item |= {**labels, "content": [part]}
    return {**item, "phase": block.phase} if block.phase else item


ADAPTER = Adapter(encode, EventParser, ResponsesAssembler, was_cut_off=_was_cut_off)
