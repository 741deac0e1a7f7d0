"""A request as the scripted server got it, read in the same way whatever its dialect."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

_PATHS = {
    "anthropic": r"/messages$",
    "openai": r"/chat/completions$",
    "openai-responses": r"/responses$",
    "gemini": r"/models/(?P<model>[^/]+):streamGenerateContent$",
    "bedrock": r"/model/(?P<model>[^/]+)/converse-stream$",
    "ollama": r"/api/chat$",
}
DIALECTS = list(_PATHS)


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    raw_body: bytes = b""

    @property
    def route(self):
        return self.path.partition("?")[0]

    @cached_property
    def dialect(self):
        """As in `providers.<name>.type`. None if the request asks for no reply."""
        return next((name for name in DIALECTS if re.search(_PATHS[name], self.route)), None)

    @property
    def model(self):
        if self.dialect in ("gemini", "bedrock"):
            return unquote(re.search(_PATHS[self.dialect], self.route)["model"])
        return self.body.get("model")

    @property
    def key(self):
        names = ("x-api-key", "x-goog-api-key", "api-key", "authorization")
        given = next((self.headers[name] for name in names if name in self.headers), "")
        return given.removeprefix("Bearer ")

    @property
    def is_anthropic(self):
        return self.dialect == "anthropic"

    @cached_property
    def blocks(self):
        """The whole request as a flat list. A request extends another if its list does."""
        body = without_cache_marks(self.body)
        match self.dialect:
            case "anthropic" | "bedrock":
                content = [(m["role"], block) for m in body["messages"] for block in m["content"]]
                return [body.get("tools") or body.get("toolConfig"), body.get("system"), *content]
            case "gemini":
                parts = [
                    (turn["role"], part) for turn in body["contents"] for part in turn["parts"]
                ]
                return [body.get("tools"), body.get("systemInstruction"), *parts]
            case "openai-responses":
                return [body.get("tools"), *body["input"]]
        return [body.get("tools"), *body["messages"]]

    @cached_property
    def said(self):
        """Pairs of a kind and a value, in order.

        The kinds are system, user, assistant, thinking and result, each with its text; image,
        with its base64; and call, with its name and arguments.
        """
        return list(_READERS[self.dialect](self.body))

    def every(self, kind):
        return [value for each, value in self.said if each == kind]

    @property
    def system(self):
        return "\n".join(self.every("system"))

    @property
    def results(self):
        """The text of every tool result so far."""
        return self.every("result")

    @property
    def user_text(self):
        """All that the user and ketch's notes have said so far."""
        return "\n".join(self.every("user"))


def without_cache_marks(value):
    if isinstance(value, dict):
        return {k: without_cache_marks(v) for k, v in value.items() if k != "cache_control"}
    if isinstance(value, list):
        return [without_cache_marks(item) for item in value if not _is_cache_point(item)]
    return value


def _is_cache_point(item):
    return isinstance(item, dict) and "cachePoint" in item


def as_messages(body):
    """A Converse body as the Messages body that Bedrock makes of it for Claude."""
    body = without_cache_marks(body)
    messages = [
        {"role": message["role"], "content": [_as_block(each) for each in message["content"]]}
        for message in body["messages"]
    ]
    translated = {"messages": messages, **body.get("additionalModelRequestFields", {})}
    translated["max_tokens"] = body.get("inferenceConfig", {}).get("maxTokens", 4096)
    if "system" in body:
        translated["system"] = [_as_block(each) for each in body["system"]]
    for tool in body.get("toolConfig", {}).get("tools", []):
        spec = tool["toolSpec"]
        described = {"name": spec["name"], "description": spec.get("description", "")}
        described["input_schema"] = spec["inputSchema"]["json"]
        translated.setdefault("tools", []).append(described)
    return translated


def _as_block(block):
    match block:
        case {"text": text}:
            return {"type": "text", "text": text}
        case {"image": {"format": kind, "source": {"bytes": data}}}:
            source = {"type": "base64", "media_type": f"image/{kind}", "data": data}
            return {"type": "image", "source": source}
        case {"toolUse": {"toolUseId": call_id, "name": name, "input": arguments}}:
            return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        case {"toolResult": {"toolUseId": call_id, "content": content} as result}:
            text = "".join(part["text"] for part in content)
            flag = {"is_error": True} if result.get("status") == "error" else {}
            return {"type": "tool_result", "tool_use_id": call_id, "content": text, **flag}
        case {"reasoningContent": {"reasoningText": {"text": text} as signed}}:
            return {"type": "thinking", "thinking": text, "signature": signed.get("signature")}
        case {"reasoningContent": {"redactedContent": data}}:
            return {"type": "redacted_thinking", "data": data}
    raise ValueError(f"not a Converse content block: {block}")


def _read_anthropic(body):
    for block in body.get("system", []):
        yield "system", block["text"]
    for message in body["messages"]:
        for block in message["content"]:
            match block["type"]:
                case "text":
                    yield message["role"], block["text"]
                case "image":
                    yield "image", block["source"]["data"]
                case "thinking":
                    yield "thinking", block["thinking"]
                case "tool_use":
                    yield "call", (block["name"], block["input"])
                case "tool_result":
                    yield "result", block["content"]


def _read_content(role, content):
    """Either of OpenAI's: a string, or a list of parts."""
    for part in [{"text": content}] if isinstance(content, str) else content:
        if image := part.get("image_url"):
            url = image if isinstance(image, str) else image["url"]
            yield "image", url.partition(";base64,")[2]
        elif part["text"]:
            yield role, part["text"]


def _read_chat(body):
    """Ollama's messages too."""
    for message in body["messages"]:
        if thinking := message.get("reasoning_content") or message.get("thinking"):
            yield "thinking", thinking
        role = "result" if message["role"] == "tool" else message["role"]
        yield from _read_content(role, message["content"])
        for image in message.get("images", []):
            yield "image", image
        for call in message.get("tool_calls", []):
            given = call["function"]["arguments"]
            arguments = json.loads(given) if isinstance(given, str) else given
            yield "call", (call["function"]["name"], arguments)


def _read_responses(body):
    for item in body["input"]:
        match item.get("type", "message"):
            case "message":
                yield from _read_content(item["role"], item["content"])
            case "reasoning":
                yield "thinking", "".join(part["text"] for part in item["summary"])
            case "function_call":
                yield "call", (item["name"], json.loads(item["arguments"]))
            case "function_call_output":
                yield "result", item["output"]


def _read_gemini(body):
    for part in body.get("systemInstruction", {}).get("parts", []):
        yield "system", part["text"]
    for turn in body["contents"]:
        for part in turn["parts"]:
            match part:
                case {"thought": True, "text": text}:
                    yield "thinking", text
                case {"text": text} if text:
                    yield "user" if turn["role"] == "user" else "assistant", text
                case {"inlineData": {"data": data}}:
                    yield "image", data
                case {"functionCall": call}:
                    yield "call", (call["name"], call["args"])
                case {"functionResponse": {"response": response}}:
                    yield "result", response.get("output", response.get("error"))


_READERS = {
    "anthropic": _read_anthropic,
    "openai": _read_chat,
    "openai-responses": _read_responses,
    "gemini": _read_gemini,
    "bedrock": lambda body: _read_anthropic(as_messages(body)),
    "ollama": _read_chat,
}
