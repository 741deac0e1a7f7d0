"""A scripted reply as each API's server-sent events."""

import json

from support.rules import signature

ANTHROPIC_STOPS = {"end": "end_turn", "length": "max_tokens", "calls": "tool_use"}
OPENAI_STOPS = {"end": "stop", "calls": "tool_calls", "refusal": "content_filter"}


def halves(text):
    middle = len(text) // 2
    return [piece for piece in (text[:middle], text[middle:]) if piece]


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def anthropic_events(reply, body):
    blocks = []
    if reply.thinking is not None:
        deltas = [{"type": "thinking_delta", "thinking": p} for p in halves(reply.thinking)]
        deltas.append({"type": "signature_delta", "signature": signature(body, body["messages"])})
        blocks.append(({"type": "thinking", "thinking": ""}, deltas))
    if reply.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in halves(reply.text)]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for call in reply.calls:
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in halves(call.arguments)]
        blocks.append(({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}, deltas))
    usage = {"input_tokens": reply.input_tokens, "cache_read_input_tokens": reply.cached_tokens}
    usage["cache_creation_input_tokens"] = reply.stored_tokens
    yield event("message_start", message={"role": "assistant", "content": [], "usage": usage})
    yield event("ping")
    for index, (start, deltas) in enumerate(blocks):
        yield event("content_block_start", index=index, content_block=start)
        for delta in deltas:
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    delta = {"stop_reason": ANTHROPIC_STOPS.get(reply.stop, reply.stop)}
    yield event("message_delta", delta=delta, usage={"output_tokens": reply.output_tokens})
    yield event("message_stop")


def chunk(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return f"data: {json.dumps({'choices': [choice]})}\n\n"


def openai_events(reply, _body):
    yield chunk({"role": "assistant", "content": ""})
    for piece in halves(reply.thinking or ""):
        yield chunk({"reasoning_content": piece})
    for piece in halves(reply.text):
        yield chunk({"content": piece})
    for index, call in enumerate(reply.calls):
        function = {"name": call.name, "arguments": ""}
        yield chunk({"tool_calls": [{"index": index, "id": call.id, "function": function}]})
        for piece in halves(call.arguments):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, OPENAI_STOPS.get(reply.stop, reply.stop))
    usage = {
        "prompt_tokens": reply.input_tokens + reply.cached_tokens,
        "completion_tokens": reply.output_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
    }
    yield f"data: {json.dumps({'choices': [], 'usage': usage})}\n\n"
    yield "data: [DONE]\n\n"
