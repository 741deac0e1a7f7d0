"""Keep every request valid, whatever models and people have put into the conversation."""

import os
import re
from collections.abc import Container

import msgspec

from ketch.llm.messages import (
    Block,
    Image,
    Message,
    RedactedThinking,
    Text,
    Thinking,
    ToolAnswer,
    ToolCall,
)
from ketch.text import well_formed

MAX_IMAGE_BASE64 = 5_000_000
IMAGE_REMOVED = Text("[An image was left out: the provider would not accept it.]")
IMAGE_UNSEEN = Text("[An image was left out: this model cannot see images.]")
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")


def sendable(messages: list[Message]) -> list[Message]:
    """Drop empty blocks and turns, merge neighbours, and give each call exactly one result."""
    paired: list[Message] = []
    calls: list[ToolCall] = []
    for message in _merged(messages):
        if message.role == "user":
            paired.append(Message("user", _with_answers(calls, message.blocks)))
        else:
            paired += [Message("user", _with_answers(calls, [])), message]
        calls = message.calls
    paired.append(Message("user", _with_answers(calls, [])))
    # Again, as a turn that held only results without a call is empty now.
    return _merged(paired)


def _merged(messages: list[Message]) -> list[Message]:
    merged: list[Message] = []
    last_has_calls = False
    for message in messages:
        blocks = [_acceptable(block) for block in message.blocks if not _is_blank(block)]
        says_something = any(isinstance(b, Text | ToolCall | ToolAnswer | Image) for b in blocks)
        if not says_something:
            continue
        if merged and merged[-1].role == message.role and not last_has_calls:
            merged[-1].blocks.extend(blocks)
        else:
            merged.append(Message(message.role, blocks))
        last_has_calls = bool(message.calls)
    return merged


def _is_blank(block: Block) -> bool:
    return isinstance(block, Text) and (not block.text or block.text.isspace())


def _acceptable(block: Block) -> Block:
    if isinstance(block, Image) and len(block.base64) > MAX_IMAGE_BASE64:
        return IMAGE_REMOVED
    if isinstance(block, ToolAnswer) and (not block.text or block.text.isspace()):
        return ToolAnswer(block.call_id, "(no output)", block.is_error)
    if isinstance(block, Text | ToolAnswer) and not block.text.isascii():
        return msgspec.structs.replace(block, text=well_formed(block.text))
    return block


def _with_answers(calls: list[ToolCall], blocks: list[Block]) -> list[Block]:
    found = {block.call_id: block for block in blocks if isinstance(block, ToolAnswer)}
    answers = [found.get(call.id) or ToolAnswer(call.id, "No result.", True) for call in calls]
    return [*answers, *(block for block in blocks if not isinstance(block, ToolAnswer))]


def with_portable_calls(message: Message, used_ids: Container[str]) -> Message:
    """Give calls ids and names that every provider accepts when they are sent back."""
    seen: set[str] = set()
    blocks: list[Block] = []
    for block in message.blocks:
        if isinstance(block, ToolCall):
            call_id = block.id
            if call_id in used_ids or call_id in seen or not _PORTABLE_ID.fullmatch(call_id):
                call_id = "c" + os.urandom(4).hex()
            seen.add(call_id)
            name = re.sub(r"[^A-Za-z0-9_-]", "_", block.name)[:64] or "unnamed"
            block = ToolCall(call_id, name, well_formed(block.arguments), block.seal)
        blocks.append(block)
    return Message(message.role, blocks)


def without_reasoning(block: Block) -> Block | None:
    if isinstance(block, Thinking | RedactedThinking):
        return None
    if isinstance(block, Text | ToolCall) and block.seal is not None:
        return msgspec.structs.replace(block, seal=None)
    return block


def without_image(block: Block) -> Block:
    return IMAGE_REMOVED if isinstance(block, Image) else block


def for_the_blind(message: Message) -> Message:
    """A copy, so that a later model still gets the images."""
    if not any(isinstance(block, Image) for block in message.blocks):
        return message
    blocks: list[Block] = [IMAGE_UNSEEN if isinstance(b, Image) else b for b in message.blocks]
    return Message(message.role, blocks)


def replayable_arguments(call: ToolCall) -> str:
    """The arguments as written, unless a server would refuse them for not being an object."""
    return call.arguments if is_json_object(call.arguments) else "{}"


def is_json_object(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=dict)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return False
    return True
