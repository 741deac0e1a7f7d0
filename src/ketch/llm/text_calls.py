"""Recover the tool calls that small models write as plain text."""

import json
import re
from collections.abc import Collection, Sequence

from ketch.llm.messages import Block, Message, Text, ToolCall, ToolSpec
from ketch.text import well_formed

_CALL_START = re.compile(r'\{\s*"(?:name|tool|arguments)"\s*:')
_WRAPPER_BEFORE = re.compile(r"(?:(?:<tool_call>|\[TOOL_CALLS\]|```\w*|\[)\s*){1,3}$")
_MAX_TRIES = 20
_OPENING, _CLOSING = "<tool_call>", "</tool_call>"


def with_written_calls(message: Message, tools: Sequence[ToolSpec]) -> Message:
    """For a model that may also be quoting: tagged calls that end the reply, or calls alone."""
    text, by_name = message.text.strip(), {tool.name: tool for tool in tools}
    prose, opening, rest = text.partition(_OPENING)
    if opening and prose.count("```") % 2 == 0:
        written = re.split(rf"{_CLOSING}\s*{_OPENING}", rest.removesuffix(_CLOSING))
    else:
        prose, written = "", _unwrapped(text)
    calls = [call for each in written if (call := _parsed(each.strip(), by_name))]
    if len(calls) < len(written):
        return message
    reasoning = [block for block in message.blocks if not isinstance(block, Text)]
    return Message(message.role, [*reasoning, Text(prose.strip()), *calls])


def _unwrapped(text: str) -> list[str]:
    """What a reply holds if it is nothing but a code block, or Mistral's list of calls."""
    if fenced := re.fullmatch(r"(?s)```\w*\s(.*)```", text):
        text = fenced[1]
    listed = _json_or_text(text.removeprefix("[TOOL_CALLS]"))
    return [json.dumps(each) for each in listed] if listed and isinstance(listed, list) else [text]


def _parsed(written: str, tools: dict[str, ToolSpec]) -> ToolCall | None:
    if function := re.fullmatch(r"(?s)<function=([\w-]+)>(.*)</function>", written):
        name = function[1]
        arguments: object = name in tools and _tagged_arguments(function[2], tools[name])
    else:
        found = _json_or_text(written)
        fields = found if isinstance(found, dict) else {}
        name, arguments = str(fields.get("name")), fields.get("arguments", fields.get("parameters"))
    arguments = _json_or_text(arguments) if isinstance(arguments, str) else arguments
    if name not in tools or not isinstance(arguments, dict):
        return None
    return ToolCall("", name, well_formed(json.dumps(arguments, ensure_ascii=False)))


def _tagged_arguments(body: str, tool: ToolSpec) -> dict[str, object]:
    """Qwen's form, in which only the schema tells a string from a number."""
    arguments = {}
    for written in body.split("</parameter>"):
        if found := re.fullmatch(r"(?s)\s*<parameter=([\w-]+)>(.*)", written):
            name, value = found[1], found[2].removeprefix("\n").removesuffix("\n")
            kinds = json.dumps(tool.schema.get("properties", {}).get(name, {"type": "string"}))
            is_text = '"string"' in kinds and not re.search('"(array|object)"', kinds)
            arguments[name] = value if is_text else _json_or_text(value)
    return arguments


def _json_or_text(text: str) -> object:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text


def with_one_call(message: Message, tool_names: Collection[str]) -> Message:
    """The message cut after its first call. A small model guesses at whatever follows it."""
    if message.calls:
        end = message.blocks.index(message.calls[0]) + 1
        return Message(message.role, message.blocks[:end])
    for position, block in enumerate(message.blocks):
        if isinstance(block, Text) and (recovered := _recover(block.text, tool_names)):
            return Message(message.role, [*message.blocks[:position], *recovered])
    return message


def _recover(text: str, tool_names: Collection[str]) -> list[Block]:
    decoder = json.JSONDecoder(strict=False)
    for start in list(_CALL_START.finditer(text))[:_MAX_TRIES]:
        prose = _WRAPPER_BEFORE.sub("", text[: start.start()]).strip()
        try:
            found, _ = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            # Plainly meant as a call: passing it on gets the model an error that it can act on.
            meant = re.match(
                r'\{\s*"name"\s*:\s*"(\w+)"\s*,\s*"arguments"\s*:', text[start.start() :]
            )
            if meant and meant[1] in tool_names:
                return [Text(prose), ToolCall("", meant[1], text[start.start() + meant.end() :])]
            continue
        name = found.get("name") or found.get("tool")
        arguments = found.get("arguments", found.get("parameters"))
        is_tagged = text[: start.start()].rstrip().endswith("<tool_call>")
        if isinstance(name, str) and arguments is not None and (is_tagged or name in tool_names):
            if not isinstance(arguments, str):
                arguments = json.dumps(arguments, ensure_ascii=False)
            return [Text(prose), ToolCall("", well_formed(name), well_formed(arguments))]
    return []
