"""The adapters' stream readers: a ModelError, or a reply that can be stored and counted.

The input is a wire format's name, and then an event on each line.
"""

import json

import msgspec

from ketch.llm import reading, text_calls
from ketch.llm.adapters import anthropic, bedrock, gemini, ollama, openai_chat, openai_responses
from ketch.llm.adapters.think_tags import Speech
from ketch.llm.failures import ModelError
from ketch.llm.messages import Block, Message, Reply, Seal, Text, ToolSpec
from targets import pieces_of, text_of

ADAPTERS = {
    module.__name__.rpartition(".")[2]: module.ADAPTER
    for module in (anthropic, bedrock, gemini, ollama, openai_chat, openai_responses)
}
TOOLS = [ToolSpec("Read", "", {"properties": {"n": {"type": "integer"}}})]


def stream(name: str, *events: object) -> str:
    return "\n".join([name, *map(json.dumps, events)])


CALL = {"id": "c", "name": "Read"}
ITEM = {"type": "reasoning", "id": "r", "encrypted_content": "e", "summary": [{"type": "s"}]}
DETAIL = {"type": "reasoning.text", "text": "a"}
SEEDS = [
    stream(
        "anthropic",
        {"type": "message_start", "message": {"usage": {"input_tokens": 3}}},
        {"type": "content_block_start", "content_block": {"type": "thinking", "signature": "s"}},
        {"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", **CALL}},
        {"type": "content_block_delta", "index": 1, "delta": {"partial_json": "{}"}},
        {"type": "message_stop"},
    ),
    stream(
        "openai_chat",
        {"choices": [{"delta": {"content": "<think>a</think>b", "reasoning_details": [DETAIL]}}]},
        {"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "c", "function": CALL}]}}]},
        {"choices": [{"finish_reason": "stop"}], "usage": {"completion_tokens": 3, "cost": 1}},
    ),
    stream(
        "openai_responses",
        {"type": "response.output_item.done", "output_index": 0, "item": ITEM},
        {"type": "response.output_text.delta", "item_id": "m", "delta": "a"},
        {"type": "response.completed", "response": {"usage": {"output_tokens": 3}, "output": []}},
    ),
    stream(
        "gemini",
        {"candidates": [{"content": {"parts": [{"functionCall": CALL, "thoughtSignature": "s"}]}}]},
        {"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 3}},
    ),
    stream(
        "bedrock",
        {"contentBlockDelta": {"delta": {"reasoningContent": {"redactedContent": "YQ=="}}}},
        {"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolUse": CALL}}},
        {"messageStop": {"stopReason": "end_turn"}, "metadata": {"usage": {"inputTokens": 3}}},
    ),
    stream(
        "ollama",
        {
            "message": {
                "content": "a",
                "tool_calls": [{"function": {**CALL, "arguments": {"n": 1}}}],
            }
        },
        {"done": True, "eval_count": 3},
    ),
    stream("gemini", {"error": {"code": 429, "message": "slow down", "retryDelay": "3s"}}),
    'text\n <think>a <b</think> So: <tool_call>{"name": "Read", "arguments": {"n": 1}}</tool_call>',
    "text\n<tool_call><function=Read><parameter=n>1</parameter></function></tool_call>",
    'text\n```json\n[{"name": "Read", "arguments": "{}"}]\n```',
]
WORDS = [
    *("null", "true", "-1", "1.5", "1e999", "NaN", "9" * 20, "9" * 400, "[]", "{}", '""', "[{}]"),
    *('"\\ud83d"', '"\\u0000"', '{"\\udc00": 1}', '"error"', '"text"', '"arguments"', '"message"'),
    *('"function_call"', "\n[DONE]\n", "<think>", "</think>", "<tool_call>", "```", "\\ud83d"),
]


def parse(data: bytes) -> Reply | list[Message] | None:
    name, _, rest = text_of(data).partition("\n")
    if name not in ADAPTERS:
        spoken([rest[at : at + 4] for at in range(0, len(rest), 4)])
        message = Message("assistant", [Text(rest)])
        written = text_calls.with_written_calls(message, TOOLS)
        return [written, text_calls.with_one_call(message, ["Read"])]
    assembler = ADAPTERS[name].assembler()
    try:
        for event in rest.split("\n"):
            if not assembler.is_done:
                assembler.feed(event)
        return reading.reply_of(assembler)
    except ModelError as error:
        str(error).encode()
        return None


def check(data: bytes) -> None:
    result = parse(data)
    if isinstance(result, Reply):
        msgspec.json.decode(msgspec.json.encode(result), type=Reply)
        counts = msgspec.structs.astuple(result.usage)
        assert all(0 <= count < 2**53 for count in counts), f"no ledger holds {result.usage}"
    elif result is not None:
        msgspec.json.encode(result)
        text = text_of(data).partition("\n")[2]
        assert spoken([text]) == spoken(pieces_of(text)), "chunking changes what is reasoning"


def spoken(pieces: list[str]) -> list[Block]:
    speech = Speech()
    for piece in pieces:
        speech.add(None, piece)
    return speech.blocks(Seal("any"))
