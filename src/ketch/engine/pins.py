"""Pins. A message is known by its text, and a call by its id, since events carry no positions."""

import zlib

from ketch.engine.conversation import Conversation

PINS_KEY = "sessions.pins"


def pins_of(conversation: Conversation) -> list[str]:
    return conversation.recall(PINS_KEY, list[str]) or []


def key_of_text(text: str) -> str:
    return f"{zlib.crc32(text.strip().encode('utf-8', 'replace')):08x}"
