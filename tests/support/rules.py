"""What the real APIs refuse. The scripted server answers 400 to any request that breaks these."""

import hashlib
import json
import re

ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


class RefusalError(Exception):
    pass


def require(condition, message):
    if not condition:
        raise RefusalError(message)


def without_cache_marks(value):
    if isinstance(value, dict):
        return {k: without_cache_marks(v) for k, v in value.items() if k != "cache_control"}
    if isinstance(value, list):
        return [without_cache_marks(item) for item in value]
    return value


def signature(body, messages):
    """Signed reasoning is bound to the system prompt, the tools and every earlier message."""
    earlier = [
        (message["role"], block)
        for message in without_cache_marks(messages)
        for block in message["content"]
        if "thinking" not in block["type"]
    ]
    bound = [without_cache_marks(body.get("system")), body.get("tools"), earlier]
    return hashlib.sha256(json.dumps(bound).encode()).hexdigest()


def check_common(body):
    try:
        json.dumps(body, ensure_ascii=False).encode()
    except UnicodeError:
        raise RefusalError("the body is not valid JSON: no low surrogate in string") from None
    require(body.get("model"), "model: required")
    require(body.get("messages"), "messages: at least one message is required")


def check_tools(names, schemas):
    require(len(set(names)) == len(names), "tools: names must be unique")
    require(all(ID.fullmatch(name) for name in names), "tools: invalid name")
    for schema in schemas:
        require(schema.get("type") == "object", "tools: the schema must be an object")
        require(not {"anyOf", "oneOf", "allOf"} & set(schema), "tools: no root combinators")


def check_anthropic(body, headers):
    check_common(body)
    require(headers.get("anthropic-version"), "anthropic-version: header is required")
    require(isinstance(body.get("max_tokens"), int), "max_tokens: required")
    require("temperature" not in body, "temperature is not supported")
    require(json.dumps(body).count('"cache_control":') <= 4, "at most 4 cache_control blocks")
    tools = body.get("tools", [])
    check_tools([tool["name"] for tool in tools], [tool["input_schema"] for tool in tools])
    messages = body["messages"]
    require(messages[0]["role"] == "user", "the first message must be the user's")
    require(messages[-1]["role"] == "user", "prefill is not supported")
    seen, waiting = set(), []
    for index, message in enumerate(messages):
        blocks = message["content"]
        require(blocks, f"messages.{index}: content must not be empty")
        answers = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(sorted(answers) == sorted(waiting), f"messages.{index}: unpaired tool_use ids")
        leading = all(block["type"] == "tool_result" for block in blocks[: len(answers)])
        require(leading, f"messages.{index}: tool_result blocks must come first")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        require(len(seen | set(waiting)) == len(seen) + len(waiting), "tool_use ids must be unique")
        seen.update(waiting)
        for block in blocks:
            check_anthropic_block(block, body, index)


def check_anthropic_block(block, body, index):
    kind = block["type"]
    if kind == "text":
        require(block["text"].strip(), "text content blocks must contain non-whitespace text")
    elif kind == "tool_use":
        require(ID.fullmatch(block["id"]) and ID.fullmatch(block["name"]), "invalid tool_use")
        require(isinstance(block["input"], dict), "tool_use.input: should be a dictionary")
    elif kind == "tool_result":
        require(block["content"] or not block.get("is_error"), "an error needs content")
    elif kind == "image":
        require(len(block["source"]["data"]) <= 10_000_000, "image exceeds 10 MB maximum")
    elif kind == "thinking":
        require("cache_control" not in block, "cache_control cannot be set on this block")
        is_bound = block["signature"] == signature(body, body["messages"][:index])
        require(is_bound, "Invalid signature: The block is bound to a different conversation")


def check_openai(body, _headers):
    check_common(body)
    tools = [tool["function"] for tool in body.get("tools", [])]
    check_tools([tool["name"] for tool in tools], [tool["parameters"] for tool in tools])
    waiting = []
    for message in body["messages"]:
        if message["role"] == "tool":
            require(message["tool_call_id"] in waiting, "a tool message must answer a call")
            require(isinstance(message["content"], str), "tool content must be a string")
            waiting.remove(message["tool_call_id"])
            continue
        require(not waiting, "tool_calls must be followed by tool messages")
        require(message["content"] or message.get("tool_calls"), "a message needs content")
        for call in message.get("tool_calls", []):
            require(0 < len(call["id"]) <= 40, "invalid tool call id")
            require(ID.fullmatch(call["function"]["name"]), "invalid function name")
            try:
                json.loads(call["function"]["arguments"])
            except ValueError:
                raise RefusalError("function.arguments is not valid JSON") from None
            waiting.append(call["id"])
    require(not waiting, "tool_calls must be followed by tool messages")
