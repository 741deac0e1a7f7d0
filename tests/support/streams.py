"""A scripted reply as each API streams it. A renderer takes the reply and the request's body."""

import json
import struct
from zlib import crc32

from support import signatures
from support.received import as_messages

ANTHROPIC_STOPS = {"end": "end_turn", "length": "max_tokens", "calls": "tool_use"}
OPENAI_STOPS = {"end": "stop", "calls": "tool_calls", "refusal": "content_filter"}
RESPONSES_STOPS = {"length": "max_output_tokens", "refusal": "content_filter"}
GEMINI_STOPS = {"end": "STOP", "calls": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}
BEDROCK_STOPS = {**ANTHROPIC_STOPS, "refusal": "content_filtered"}
OLLAMA_STOPS = {"end": "stop", "calls": "stop", "refusal": "stop"}


def halves(text):
    middle = len(text) // 2
    return [piece for piece in (text[:middle], text[middle:]) if piece]


def _json(value):
    """With characters as UTF-8, as most servers send them, unless one is half of a pair."""
    text = json.dumps(value, ensure_ascii=False)
    return text.encode("utf-8", "backslashreplace").decode()


def event(kind, **fields):
    return f"event: {kind}\ndata: {_json({'type': kind, **fields})}\n\n"


def data(value, newline="\n"):
    return f"data: {_json(value)}{newline}{newline}"


def line(value):
    return f"{_json(value)}\n"


def frame(kind, payload, message_type="event"):
    """One message of an AWS event stream."""
    named = {f":{message_type}-type": kind, ":content-type": "application/json"}
    headers = b""
    for name, value in {**named, ":message-type": message_type}.items():
        headers += bytes([len(name)]) + name.encode()
        headers += struct.pack(">BH", 7, len(value)) + value.encode()
    content = _json(payload).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(content), len(headers))
    message = lengths + struct.pack(">I", crc32(lengths)) + headers + content
    return message + struct.pack(">I", crc32(message))


def _whole_prompt(reply):
    return reply.input_tokens + reply.cached_tokens + reply.stored_tokens


def anthropic_events(reply, body):
    blocks = []
    if reply.thinking is not None:
        deltas = [{"type": "thinking_delta", "thinking": p} for p in halves(reply.thinking)]
        signature = signatures.of_claude(body, body["messages"])
        deltas.append({"type": "signature_delta", "signature": signature})
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if reply.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in halves(reply.text)]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for call in reply.calls:
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in halves(call.arguments)]
        blocks.append(({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}, deltas))
    usage = {"input_tokens": reply.input_tokens, "cache_read_input_tokens": reply.cached_tokens}
    usage |= {"cache_creation_input_tokens": reply.stored_tokens, "output_tokens": 0}
    # Claude Code joins the replies that share an id.
    own_id = f"msg_{len(body.get('messages', ()))}"
    labels = {"id": own_id, "type": "message", "role": "assistant", "model": body.get("model")}
    yield event("message_start", message={**labels, "content": [], "usage": usage})
    yield event("ping")
    for index, (start, deltas) in enumerate(blocks):
        yield event("content_block_start", index=index, content_block=start)
        for delta in deltas:
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    delta = {"stop_reason": ANTHROPIC_STOPS.get(reply.stop, reply.stop)}
    yield event("message_delta", delta=delta, usage={"output_tokens": reply.output_tokens})
    yield event("message_stop")


_CHUNK = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}


def chunk(delta, finish=None):
    return data({**_CHUNK, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def openai_events(reply, _body):
    yield chunk({"role": "assistant", "content": ""})
    for piece in halves(reply.thinking or ""):
        yield chunk({"reasoning_content": piece})
    for piece in halves(reply.text):
        yield chunk({"content": piece})
    for index, call in enumerate(reply.calls):
        labels = {"index": index, "id": call.id, "type": "function"}
        yield chunk({"tool_calls": [{**labels, "function": {"name": call.name, "arguments": ""}}]})
        for piece in halves(call.arguments):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, OPENAI_STOPS.get(reply.stop, reply.stop))
    cache = {"cached_tokens": reply.cached_tokens, "cache_write_tokens": reply.stored_tokens}
    usage = {
        "prompt_tokens": _whole_prompt(reply),
        "completion_tokens": reply.output_tokens,
        "total_tokens": _whole_prompt(reply) + reply.output_tokens,
        "prompt_tokens_details": cache,
    }
    yield data({**_CHUNK, "choices": [], "usage": usage})
    yield "data: [DONE]\n\n"


def responses_events(reply, body):
    for number, (kind, fields) in enumerate(_response_steps(reply, body)):
        yield event(f"response.{kind}", sequence_number=number, **fields)


def _response_steps(reply, body):
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"]}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "error": None}
    yield "created", {"response": {**response, "status": "in_progress", "output": []}}
    items = _response_items(reply, body)
    for index, item in enumerate(items):
        for kind, fields in _item_steps(item):
            yield kind, {"output_index": index, **fields}
    cache = {"cached_tokens": reply.cached_tokens, "cache_write_tokens": reply.stored_tokens}
    response["usage"] = {
        "input_tokens": _whole_prompt(reply),
        "input_tokens_details": cache,
        "output_tokens": reply.output_tokens,
        "output_tokens_details": {"reasoning_tokens": reply.output_tokens // 2},
        "total_tokens": _whole_prompt(reply) + reply.output_tokens,
    }
    status = "completed" if reply.stop in ("end", "calls") else "incomplete"
    if status == "incomplete":
        response["incomplete_details"] = {"reason": RESPONSES_STOPS.get(reply.stop, reply.stop)}
    yield status, {"response": {**response, "status": status, "output": items}}


def _response_items(reply, body):
    """An id names its reply, and ends in `led` if reasoning led to the item."""
    tag, items = signatures.digest(body["input"])[:12], []
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        phase = "commentary" if reply.calls else "final_answer"
        labels = {"type": "message", "id": f"msg_{tag}_0", "role": "assistant", "phase": phase}
        items.append({**labels, "status": "completed", "content": [part]})
    for at, call in enumerate(reply.calls):
        labels = {"type": "function_call", "id": f"fc_{tag}_{at}", "call_id": call.id}
        labels |= {"namespace": call.namespace} if call.namespace else {}
        items.append(
            {**labels, "status": "completed", "name": call.name, "arguments": call.arguments}
        )
    if reply.thinking is None:
        return items
    summary = [{"type": "summary_text", "text": reply.thinking}] if reply.thinking else []
    reasoning = {"type": "reasoning", "id": f"rs_{tag}", "summary": summary}
    if "reasoning.encrypted_content" in body.get("include", []):
        reasoning["encrypted_content"] = signatures.of_openai(reasoning["id"])
    for follower in items[:1]:
        follower["id"] += "_led"
    return [reasoning, *items]


def _item_steps(item):
    empty = {"summary": [], "content": [], "arguments": "", "status": "in_progress"}
    begun = {name: empty.get(name, value) for name, value in item.items()}
    begun.pop("encrypted_content", None)
    yield "output_item.added", {"item": begun}
    for part in item.get("summary", []):
        place = {"item_id": item["id"], "summary_index": 0}
        yield from _part_steps("reasoning_summary_part", "reasoning_summary_text", part, place)
    for part in item.get("content", []):
        place = {"item_id": item["id"], "content_index": 0}
        yield from _part_steps("content_part", "output_text", part, place, logprobs=[])
    if "arguments" in item:
        for piece in halves(item["arguments"]):
            yield "function_call_arguments.delta", {"item_id": item["id"], "delta": piece}
        whole = {"item_id": item["id"], "arguments": item["arguments"]}
        yield "function_call_arguments.done", whole
    yield "output_item.done", {"item": item}


def _part_steps(part_kind, text_kind, part, place, **extra):
    yield f"{part_kind}.added", {**place, "part": {**part, "text": ""}}
    for piece in halves(part["text"]):
        yield f"{text_kind}.delta", {**place, "delta": piece, **extra}
    yield f"{text_kind}.done", {**place, "text": part["text"], **extra}
    yield f"{part_kind}.done", {**place, "part": part}


def _whole_calls(reply):
    """Where the server parses the arguments, a call that does not parse is never sent."""
    for call in reply.calls:
        try:
            yield call, json.loads(call.arguments)
        except ValueError:
            continue


def gemini_events(reply, _body):
    parts = [{"text": piece, "thought": True} for piece in halves(reply.thinking or "")]
    parts += [{"text": piece} for piece in halves(reply.text)]
    calls = [
        {"functionCall": {"id": call.id, "name": call.name, "args": arguments}}
        for call, arguments in _whole_calls(reply)
    ]
    last = {"text": ""}
    if calls or reply.thinking is not None:
        signed = calls[0] if calls else last
        signed["thoughtSignature"] = signatures.of_gemini(signed)
    usage = {"promptTokenCount": _whole_prompt(reply)}
    for part in [*parts, *calls]:
        candidate = {"content": {"role": "model", "parts": [part]}, "index": 0}
        yield data({"candidates": [candidate], "usageMetadata": usage}, "\r\n")
    thoughts = reply.output_tokens // 2
    usage |= {"cachedContentTokenCount": reply.cached_tokens, "thoughtsTokenCount": thoughts}
    usage["candidatesTokenCount"] = reply.output_tokens - thoughts
    candidate = {"content": {"role": "model", "parts": [last]}, "index": 0}
    candidate["finishReason"] = GEMINI_STOPS.get(reply.stop, reply.stop)
    yield data({"candidates": [candidate], "usageMetadata": usage}, "\r\n")


def bedrock_events(reply, body):
    blocks = []
    if reply.thinking is not None:
        deltas = [{"text": piece} for piece in halves(reply.thinking)]
        if "claude" in body["model"]:
            native = as_messages(body)
            deltas.append({"signature": signatures.of_claude(native, native["messages"])})
        blocks.append((None, [{"reasoningContent": delta} for delta in deltas]))
    if reply.text:
        blocks.append((None, [{"text": piece} for piece in halves(reply.text)]))
    for call in reply.calls:
        deltas = [{"toolUse": {"input": piece}} for piece in halves(call.arguments)]
        blocks.append(({"toolUse": {"toolUseId": call.id, "name": call.name}}, deltas))
    yield frame("messageStart", {"role": "assistant", "p": "abcd"})  # AWS pads its events
    for index, (start, deltas) in enumerate(blocks):
        if start:
            yield frame("contentBlockStart", {"contentBlockIndex": index, "start": start})
        for delta in deltas:
            yield frame("contentBlockDelta", {"contentBlockIndex": index, "delta": delta})
        yield frame("contentBlockStop", {"contentBlockIndex": index})
    yield frame("messageStop", {"stopReason": BEDROCK_STOPS.get(reply.stop, reply.stop)})
    usage = {
        "inputTokens": reply.input_tokens,
        "outputTokens": reply.output_tokens,
        "totalTokens": _whole_prompt(reply) + reply.output_tokens,
        "cacheReadInputTokens": reply.cached_tokens,
        "cacheWriteInputTokens": reply.stored_tokens,
    }
    yield frame("metadata", {"usage": usage, "metrics": {"latencyMs": 1}})


def ollama_events(reply, body):
    pieces = [{"thinking": piece} for piece in halves(reply.thinking or "")]
    pieces += [{"content": piece} for piece in halves(reply.text)]
    for index, (call, arguments) in enumerate(_whole_calls(reply)):
        function = {"index": index, "name": call.name, "arguments": arguments}
        pieces.append({"tool_calls": [{"id": call.id, "function": function}]})
    labels = {"model": body["model"], "created_at": "2026-01-01T00:00:00Z"}
    empty = {"role": "assistant", "content": ""}
    for piece in pieces:
        yield line({**labels, "message": empty | piece, "done": False})
    counts = {"prompt_eval_count": _whole_prompt(reply), "eval_count": reply.output_tokens}
    counts["prompt_eval_cached_count"] = reply.cached_tokens
    reason = OLLAMA_STOPS.get(reply.stop, reply.stop)
    yield line({**labels, "message": empty, "done": True, "done_reason": reason, **counts})


RENDERERS = {
    "anthropic": anthropic_events,
    "openai": openai_events,
    "openai-responses": responses_events,
    "gemini": gemini_events,
    "bedrock": bedrock_events,
    "ollama": ollama_events,
}
CONTENT_TYPES = {"bedrock": "application/vnd.amazon.eventstream", "ollama": "application/x-ndjson"}


def as_bytes(piece):
    return piece if isinstance(piece, bytes) else piece.encode()


def rendered(reply, request):
    """The bytes of each event. With a fault, those that close the reply are left out."""
    render = RENDERERS[request.dialect]
    events = [as_bytes(each) for each in render(reply, {**request.body, "model": request.model})]
    closing = 1 if request.dialect in ("gemini", "ollama") else 3
    return events[:-closing] if reply.fault else events
