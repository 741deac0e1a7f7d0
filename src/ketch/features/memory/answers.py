"""What goes to a model that works on memories, and reading what it answers."""

import re
from collections.abc import Sequence
from typing import TypeVar

import msgspec

from ketch.engine.entries import Entry, ModelReply, UserInput, live_positions
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError
from ketch.llm.messages import Message

T = TypeVar("T")
MAX_CHARACTERS = 60_000
_LEAN_CHARACTERS = 4000
# Of a longer one, the middle is mostly something pasted.
_MESSAGE_CHARACTERS = 4000


class UnusableAnswerError(KetchError):
    def __init__(self, problem: object) -> None:
        cause = str(problem).rstrip(".")
        super().__init__(f"The model's answer could not be used ({cause}). Nothing was changed.")


def room(runtime: Runtime) -> int:
    return _LEAN_CHARACTERS if runtime.lean and not runtime.settings.small_model else MAX_CHARACTERS


def what_was_said(entries: Sequence[Entry], start: int, size: int) -> str:
    """The latest words of the person and the agent. No tool's output, note or summary is in it."""
    parts: list[str] = []
    for position in reversed(live_positions(entries)):
        entry = entries[position]
        if position < start or not isinstance(entry, UserInput | ModelReply):
            continue
        text, half = Message("user", entry.blocks).text.strip(), _MESSAGE_CHARACTERS // 2
        if len(text) > _MESSAGE_CHARACTERS:
            text = f"{_whole_words(text[:half], -1)} [...] {_whole_words(text[-half:], 0)}"
        size -= len(text)
        if size < 0 and parts:
            break
        speaker = "user" if isinstance(entry, UserInput) else "agent"
        parts += [msgspec.json.encode({speaker: text}).decode()] if text else []
    return "\n".join(reversed(parts))


def _whole_words(text: str, cut_one: int) -> str:
    """Half of a secret would not be recognised."""
    words = text.split(" ")
    del words[cut_one]
    return " ".join(words)


def decoded(answer: str, shape: type[T]) -> T:
    """Models put a fence or a sentence around their JSON."""
    found = re.search(r"(?s)\{.*\}", answer)
    if found is None:
        raise UnusableAnswerError("it holds no JSON object")
    try:
        return msgspec.json.decode(found[0], type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UnusableAnswerError(error) from error
