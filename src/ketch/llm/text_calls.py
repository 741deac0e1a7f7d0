"""Recover the tool calls that small models write as plain text."""

import json
import re
from collections.abc import Collection

from ketch.llm.messages import Block, Message, Text, ToolCall

_CALL_START = re.compile(r'\{\s*"(?:name|tool|arguments)"\s*:')
_WRAPPER_BEFORE = re.compile(r"(?:<tool_call>|```\w*|\[)\s*$")
_MAX_TRIES = 20


def with_one_call(message: Message, tool_names: Collection[str]) -> Message:
    """The message cut after its first call. A small model guesses at whatever follows it."""
    for position, block in enumerate(message.blocks):
        before = message.blocks[:position]
        if isinstance(block, ToolCall):
            return Message(message.role, [*before, block])
        if isinstance(block, Text) and (recovered := _recover(block.text, tool_names)):
            return Message(message.role, [*before, *recovered])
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
            written = arguments if isinstance(arguments, str) else json.dumps(arguments)
            return [Text(prose), ToolCall("", name, written)]
    return []
