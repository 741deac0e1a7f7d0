"""What the real APIs refuse. The scripted server answers 400 to any request that breaks these."""

import itertools
import json
import re

from support import controls, signatures
from support.received import as_messages

ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
# What Google tells clients to put on a call that another model made.
UNSIGNED = "skip_thought_signature_validator"


class RefusalError(Exception):
    pass


def require(condition, message):
    if not condition:
        raise RefusalError(message)


def check(request):
    try:
        json.dumps(request.body, ensure_ascii=False).encode()
    except UnicodeError:
        raise RefusalError("the body is not valid JSON: no low surrogate in string") from None
    require(request.model, "model: required")
    try:
        _CHECKS[request.dialect](request)
    except (LookupError, TypeError, ValueError) as error:
        raise RefusalError(f"the body is malformed: {error!r}") from error


def _refuse_any(complaints):
    for complaint in complaints:
        raise RefusalError(complaint)


def _check_tools(tools, schema_field):
    names = [tool["name"] for tool in tools]
    require(len(set(names)) == len(names), "tools: names must be unique")
    require(all(ID.fullmatch(name) for name in names), "tools: invalid name")
    for schema in (tool[schema_field] for tool in tools):
        require(schema.get("type") == "object", "tools: the schema must be an object")
        require(not {"anyOf", "oneOf", "allOf"} & set(schema), "tools: no root combinators")


def _check_anthropic(request):
    body = request.body
    require(request.headers.get("anthropic-version"), "anthropic-version: header is required")
    require(isinstance(body.get("max_tokens"), int), "max_tokens: required")
    require("temperature" not in body, "temperature is not supported")
    require(json.dumps(body).count('"cache_control":') <= 4, "at most 4 cache_control blocks")
    _refuse_any(controls.of_claude(request.model, body))
    _check_messages(body)


def _check_messages(body):
    _check_tools(body.get("tools", []), "input_schema")
    messages = body["messages"]
    require(messages, "messages: at least one message is required")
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
            _check_block(block, body, index)


def _check_block(block, body, index):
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
        is_bound = block["signature"] == signatures.of_claude(body, body["messages"][:index])
        require(is_bound, "Invalid signature: The block is bound to a different conversation")


def _check_bedrock(request):
    body, model = request.body, request.model
    native = as_messages(body)
    _check_messages(native)
    roles = [message["role"] for message in body["messages"]]
    require(all(a != b for a, b in itertools.pairwise(roles)), "roles must alternate")
    blocks = [block for message in body["messages"] for block in message["content"]]
    has_tools = bool(body.get("toolConfig", {}).get("tools"))
    require(has_tools or "toolConfig" not in body, "toolConfig.tools must not be empty")
    require(
        has_tools or not any("toolUse" in block for block in blocks),
        "The toolConfig field must be defined when using toolUse and toolResult content blocks.",
    )
    for image in request.every("image"):
        require(len(image) <= 5 * 2**20, "image exceeds 5 MB maximum")
    points = json.dumps(body).count('"cachePoint":')
    require(points <= 4, "A maximum of 4 blocks with cache_control may be provided.")
    can_cache = re.search(r"claude-(?!3-(haiku|sonnet|opus|5-sonnet))|nova", model)
    require(can_cache or not points, "You invoked a model that does not allow prompt caching.")
    if "claude" in model:
        _refuse_any(controls.of_claude(model, native))
        return
    require("thinking" not in native, "extraneous key [thinking] is not permitted")
    require(not any("reasoningContent" in block for block in blocks), "no reasoningContent")
    has_status = any("status" in block.get("toolResult", {}) for block in blocks)
    require("nova" in model or not has_status, "This model doesn't support the status field.")
    for message in body["messages"] if re.search(r"(meta|mistral)\.", model) else []:
        is_tool = {"toolUse" in block or "toolResult" in block for block in message["content"]}
        require(len(is_tool) == 1, "Conversation blocks and tool blocks cannot share a turn.")


def _check_chat(request):
    body = request.body
    _check_tools([tool["function"] for tool in body.get("tools", [])], "parameters")
    _check_chat_pairing(body["messages"])
    for message in body["messages"]:
        for call in message.get("tool_calls", []):
            require(0 < len(call["id"]) <= 40, "invalid tool call id")
            _check_call(call["function"])
    _refuse_any(controls.of_chat(request.model, body))
    _check_chat_host(request.route.split("/")[1], body)


def _check_chat_pairing(messages):
    require(messages, "messages: at least one message is required")
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            require(message["tool_call_id"] in waiting, "a tool message must answer a call")
            require(_is_text(message["content"]), "tool content must be text")
            waiting.remove(message["tool_call_id"])
            continue
        require(not waiting, "tool_calls must be followed by tool messages")
        has_content = message["content"] or message.get("tool_calls") or message.get("images")
        require(has_content, "a message needs content")
        waiting = [call["id"] for call in message.get("tool_calls", [])]
    require(not waiting, "tool_calls must be followed by tool messages")


def _is_text(content):
    return isinstance(content, str) or all(part["type"] == "text" for part in content)


def _check_call(function):
    require(ID.fullmatch(function["name"]), "invalid function name")
    try:
        json.loads(function["arguments"])
    except ValueError:
        raise RefusalError("function.arguments is not valid JSON") from None


def _check_chat_host(host, body):
    """A base URL whose path begins with one of these names gets that vendor's own rules."""
    messages = body["messages"]
    replies = [message for message in messages if message["role"] == "assistant"]
    if host in ("deepseek", "mistral", "together"):
        require("max_completion_tokens" not in body, "max_completion_tokens is not permitted")
    if host in ("groq", "mistral"):
        require(not any("reasoning_content" in each for each in replies), "unsupported property")
    if host == "deepseek" and body.get("tools"):
        require(all("reasoning_content" in each for each in replies), "Missing reasoning_content")
    if host == "mistral":
        require("stream_options" not in body, "stream_options: Extra inputs are not permitted")
        for call in (call for each in replies for call in each.get("tool_calls", [])):
            require(re.fullmatch(r"[A-Za-z0-9]{9}", call["id"]), "an id must have a length of 9")
        roles = itertools.pairwise(message["role"] for message in messages)
        require(("tool", "user") not in roles, "Unexpected role 'user' after role 'tool'")


def _check_responses(request):
    body = request.body
    items = body["input"]
    require(items, "input: required")
    require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens: expected at least 16")
    require(len(body.get("prompt_cache_key", "")) <= 64, "prompt_cache_key: string too long")
    _check_tools(body.get("tools", []), "parameters")
    _refuse_any(controls.of_responses(request.model, body))
    ids = [item["id"] for item in items if "id" in item]
    require(len(set(ids)) == len(ids), "Duplicate item found")
    waiting = []
    for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
        _check_item(before, item, after)
        if item.get("type") == "function_call":
            require(0 < len(item["call_id"]) <= 64, "invalid call_id")
            _check_call(item)
            waiting.append(item["call_id"])
        elif item.get("type") == "function_call_output":
            require(item["call_id"] in waiting, "No tool call found for function call output")
            waiting.remove(item["call_id"])
    require(not waiting, "No tool output found for function call")


def _check_item(before, item, after):
    kind, item_id = item.get("type", "message"), item.get("id", "")
    prefix = {"message": "msg_", "reasoning": "rs_", "function_call": "fc_"}.get(kind, "")
    require(not item_id or item_id.startswith(prefix), f"Expected an ID that begins with {prefix}")
    if kind == "reasoning":
        require("encrypted_content" in item, f"Item with id '{item_id}' not found")
        is_genuine = item["encrypted_content"] == signatures.of_openai(item_id)
        require(is_genuine, "The encrypted content could not be verified.")
        is_followed = after.get("id", "").endswith(f"{item_id.removeprefix('rs')}_0_led")
        require(is_followed, "A 'reasoning' item was provided without its required following item")
    elif item_id.endswith("_led"):
        is_led = before.get("type") == "reasoning"
        require(is_led, f"A '{kind}' item was provided without its required 'reasoning' item")
    if kind == "message" and isinstance(item["content"], list):
        side = "output_" if item["role"] == "assistant" else "input_"
        require(all(part["type"].startswith(side) for part in item["content"]), "invalid part")


def _check_gemini(request):
    body = request.body
    turns = body["contents"]
    require("alt=sse" in request.path, "without alt=sse the reply is one JSON array")
    require(turns and turns[-1]["role"] == "user", "contents must end with a user turn")
    tools = [each for tool in body.get("tools", []) for each in tool["functionDeclarations"]]
    _check_tools(tools, "parametersJsonSchema")
    _refuse_any(controls.of_gemini(request.model, body))
    waiting, lacks_signature = [], False
    for turn in turns:
        parts = turn["parts"]
        require(turn["role"] in ("user", "model"), "Please use a valid role: user, model.")
        require(parts, "contents.parts must not be empty")
        answers = [part["functionResponse"] for part in parts if "functionResponse" in part]
        require(
            [(each.get("id"), each["name"]) for each in answers] == waiting,
            "function response parts must match the function call parts of the turn before",
        )
        calls = [part for part in parts if "functionCall" in part]
        waiting = [(each["functionCall"].get("id"), each["functionCall"]["name"]) for each in calls]
        if turn["role"] == "user" and not answers:
            lacks_signature = False  # only the current turn is checked
        lacks_signature |= bool(calls) and "thoughtSignature" not in calls[0]
        for part in parts:
            _check_part(part)
    is_lenient = re.match(r"gemini-[12]", request.model)
    require(is_lenient or not lacks_signature, "Function call is missing a thought_signature")


def _check_part(part):
    kinds = {"text", "inlineData", "functionCall", "functionResponse"} & set(part)
    require(len(kinds) == 1, "required oneof field 'data' must have one initialized field")
    require(part.get("text") != "" or "thoughtSignature" in part, "empty text parameter")
    if call := part.get("functionCall"):
        require(ID.fullmatch(call["name"]) and isinstance(call["args"], dict), "invalid call")
    if answer := part.get("functionResponse"):
        require(isinstance(answer["response"], dict), "function_response.response: not a Struct")
    if "thoughtSignature" in part:
        is_genuine = part["thoughtSignature"] in (UNSIGNED, signatures.of_gemini(part))
        require(is_genuine, "Corrupted thought signature.")


def _check_ollama(request):
    body = request.body
    _check_tools([tool["function"] for tool in body.get("tools", [])], "parameters")
    # The real server takes unpaired calls, and leaves the model to make sense of them.
    _check_chat_pairing(body["messages"])
    _refuse_any(controls.of_ollama(request.model, body))
    for message in body["messages"]:
        require(isinstance(message["content"], str), "cannot unmarshal content of type string")
        for image in message.get("images", []):
            require(re.fullmatch(r"[A-Za-z0-9+/]+=*", image), "illegal base64 data")
        for call in message.get("tool_calls", []):
            require(isinstance(call["function"]["arguments"], dict), "cannot unmarshal arguments")


_CHECKS = {
    "anthropic": _check_anthropic,
    "openai": _check_chat,
    "openai-responses": _check_responses,
    "gemini": _check_gemini,
    "bedrock": _check_bedrock,
    "ollama": _check_ollama,
}
