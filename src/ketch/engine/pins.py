"""Pins. A message is known by its text, and a call by its id, since events carry no positions."""

import zlib

PINS_KEY = "sessions.pins"


def key_of_text(text: str) -> str:
    return f"{zlib.crc32(text.strip().encode('utf-8', 'replace')):08x}"
