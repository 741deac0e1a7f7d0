"""Recover the tool calls that small models write as plain text."""

import json
import re
from collections.abc import Collection

from ketch.llm.messages import Block, Message, Text, ToolCall
from ketch.text import well_formed

_CALL_START = re.compile(r'\{\s*"(?:name|tool|arguments)"\s*:')
_WRAPPER_BEFORE = re.compile(r"(?:(?:<tool_call>|\[TOOL_CALLS\]|```\w*|\[)\s*){1,3}$")
_MAX_TRIES = 20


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
            return [Text(prose), ToolCall("", name, well_formed(arguments))]
    return []
