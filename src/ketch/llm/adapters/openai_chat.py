"""OpenAI's Chat Completions API, and the many servers that copy it: requests."""

import re
from functools import partial
from typing import Any

from ketch.llm.adapters import wire
from ketch.llm.adapters.openai_chat_stream import DIALECT, ChatAssembler
from ketch.llm.adapters.wire import Adapter, HttpRequest, Json
from ketch.llm.endpoint import Endpoint
from ketch.llm.framing.sse import EventParser
from ketch.llm.history import replayable_arguments
from ketch.llm.messages import Image, Message, Request, Text, Thinking, ToolAnswer
from ketch.llm.presets import Quirks
from ketch.llm.reasoning import Plan

_BRIDGE = {"role": "assistant", "content": "Noted."}


def encode(endpoint: Endpoint, request: Request) -> HttpRequest:
    quirks = endpoint.quirks
    body: Json = {
        "model": endpoint.model,
        quirks.limit_field: request.max_output_tokens,
        "stream": True,
        "messages": _messages(endpoint, request),
        **_reasoning(endpoint, request),
    }
    if quirks.takes_stream_options:
        body["stream_options"] = {"include_usage": True}
    if request.tools:
        functions = map(wire.function_of, request.tools)
        body["tools"] = [{"type": "function", "function": each} for each in functions]
    if quirks.takes_cache_key and request.cache_key:
        body["prompt_cache_key"] = request.cache_key
    url = wire.url_of(endpoint, "/chat/completions", shed="/chat/completions")
    return wire.post(endpoint, request, url, body)


def _reasoning(endpoint: Endpoint, request: Request) -> Json:
    plan, controls = endpoint.thinking(request.max_output_tokens), endpoint.info.controls
    is_off = plan.mode == "off"
    is_ordered = is_off or (endpoint.wish.mode in ("adaptive", "enabled") and bool(controls.modes))
    effort = {"reasoning_effort": plan.effort} if plan.effort and not is_off else {}
    match endpoint.quirks.reasoning_style:
        case "effort" if request.tools and controls.chat_tools_exclude_thinking:
            return {"reasoning_effort": "none"} if "off" in controls.modes else {}
        case "effort":
            return (
                {"reasoning_effort": "none"} if is_off and controls.off_word == "none" else effort
            )
        case "nested":
            return _nested_reasoning(plan, is_ordered, controls.thinks)
        case "switch" if is_ordered:
            return {"reasoning": {"enabled": not is_off}}
        case "template" if is_ordered:
            return {"chat_template_kwargs": {"enable_thinking": not is_off}}
        case "thinking" if is_ordered:
            return {"thinking": {"type": "disabled" if is_off else "enabled"}, **effort}
        case "thinking" | "template":
            return effort
    return {}


def _nested_reasoning(plan: Plan, is_ordered: bool, thinks: bool) -> Json:
    if plan.mode == "off":
        return {"reasoning": {"enabled": False}}
    if plan.mode == "budget":
        return {"reasoning": {"max_tokens": plan.budget}}
    if plan.effort:
        return {"reasoning": {"effort": plan.effort}}
    return {"reasoning": {"enabled": True}} if is_ordered or thinks else {}


def _messages(endpoint: Endpoint, request: Request) -> list[Any]:
    quirks = endpoint.quirks
    marked = wire.cache_marks(request) if quirks.needs_cache_marks else set()
    messages: list[Any] = []
    if request.system.strip():
        system = {"role": "system", "content": request.system}
        messages.append(_marked(system) if quirks.needs_cache_marks else system)
    form, encode_one = f"{DIALECT} {endpoint.name}", partial(_encode_message, quirks)
    for at, message in enumerate(request.messages):
        if at in marked:
            *plain, last = encode_one(message)
            messages += [*plain, _marked(last)]
        else:
            messages += wire.encoded_once(message, form, encode_one)
    if request.must_call and quirks.call_opening:
        messages.append({"role": "assistant", "content": quirks.call_opening})
    return messages


def _marked(message: Json) -> Json:
    content = message["content"]
    *plain, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return message | {"content": [*plain, last | {"cache_control": {"type": "ephemeral"}}]}


def _encode_message(quirks: Quirks, message: Message) -> list[Json]:
    if message.role == "user":
        return _encode_user(quirks, message)
    return [_encode_reply(quirks, message)]


def _encode_user(quirks: Quirks, message: Message) -> list[Json]:
    encoded: list[Json] = []
    parts: list[Json] = []
    for block in message.blocks:
        if isinstance(block, ToolAnswer):
            call_id, text = _call_id(quirks, block.call_id), wire.answer_text(block)
            encoded.append({"role": "tool", "tool_call_id": call_id, "content": text})
        elif isinstance(block, Text):
            parts.append({"type": "text", "text": block.text})
        elif isinstance(block, Image):
            parts.append({"type": "image_url", "image_url": {"url": block.data_url}})
    if encoded and parts and quirks.needs_reply_after_results:
        encoded.append(_BRIDGE)
    if any(part["type"] == "image_url" for part in parts):
        encoded.append({"role": "user", "content": parts})
    elif parts:
        encoded.append({"role": "user", "content": "\n\n".join(part["text"] for part in parts)})
    return encoded


def _encode_reply(quirks: Quirks, message: Message) -> Json:
    encoded: Json = {"role": "assistant", "content": message.text}
    if quirks.needs_reasoning_field:
        encoded["reasoning_content"] = ""
    for block in message.blocks:
        if isinstance(block, Thinking) and block.seal and block.seal.dialect == DIALECT:
            encoded |= block.seal.fields
            if quirks.replays_reasoning:
                encoded["reasoning_content"] = block.text
    if message.calls:
        encoded["tool_calls"] = [
            {
                "id": _call_id(quirks, call.id),
                "type": "function",
                "function": {"name": call.name, "arguments": replayable_arguments(call)},
                **wire.sealed_fields(call.seal, DIALECT),
            }
            for call in message.calls
        ]
    return encoded


def _call_id(quirks: Quirks, call_id: str) -> str:
    if not quirks.needs_short_ids or re.fullmatch(r"[A-Za-z0-9]{9}", call_id):
        return call_id
    import hashlib

    return hashlib.sha256(call_id.encode()).hexdigest()[:9]


ADAPTER = Adapter(encode, EventParser, ChatAssembler)
