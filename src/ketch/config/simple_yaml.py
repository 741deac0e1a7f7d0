"""The forms of YAML that most front matter keeps to. PyYAML takes long to import, and to run."""

import re
from typing import Any

# Words that YAML takes for something other than text, and that are left to it.
_SPECIAL = frozenset({"null", "yes", "no", "on", "off", "true", "false"})
_TRUTH = {"true": True, "false": False}


class _NotSimpleError(Exception):
    pass


def load(text: str) -> dict[str, Any] | None:
    """None if PyYAML is needed. Unlike it, this takes a colon within a value as text."""
    if not text.replace("\n", "").isprintable():
        return None
    try:
        return _mapping(text.strip("\n").split("\n"))
    except _NotSimpleError:
        return None


def _mapping(lines: list[str]) -> dict[str, Any]:
    fields: list[tuple[str, str, list[str]]] = []
    for line in lines:
        if found := re.fullmatch(r"([A-Za-z][\w-]{0,999}):(?: (.*))?", line):
            fields.append((found[1], (found[2] or "").strip(" "), []))
        elif fields and line.startswith((" ", "- ")):
            fields[-1][2].append(line)
        else:
            raise _NotSimpleError
    if any(key.lower() in _SPECIAL for key, _, _ in fields):
        raise _NotSimpleError
    return {key: _value(first, below) for key, first, below in fields}


def _value(first: str, below: list[str]) -> object:
    if not below:
        return _flow_list(first[1:-1]) if first[:1] + first[-1:] == "[]" else _scalar(first)
    indent = " " * (len(below[0]) - len(below[0].lstrip(" ")))
    lines = [line.removeprefix(indent) for line in below]
    if not all(line.startswith(indent) for line in below) or any(not t[:1].strip() for t in lines):
        raise _NotSimpleError
    if indent and first in (">", ">-", "|", "|-"):
        return (" " if first[0] == ">" else "\n").join(lines) + "\n" * (len(first) == 1)
    if first:
        raise _NotSimpleError
    if all(line.startswith("- ") for line in lines):
        return [_item(line[2:].strip(" ")) for line in lines]
    if not indent:
        raise _NotSimpleError
    return _mapping(lines)


def _flow_list(inside: str) -> list[object]:
    if re.search(r"[\[\]{}?]", inside):
        raise _NotSimpleError
    return [_item(each.strip(" ")) for each in inside.split(",")] if inside.strip() else []


def _item(text: str) -> object:
    if text[:1] not in "\"'" and ":" in text:
        raise _NotSimpleError  # it may be a mapping
    return _scalar(text)


def _scalar(text: str) -> object:
    if text in _TRUTH:
        return _TRUTH[text]
    if re.fullmatch(r'"[^"\\]*"|\'[^\']*\'', text):
        return text[1:-1]
    if text[:1].isalpha() and " #" not in text and text.lower() not in _SPECIAL:
        return text
    raise _NotSimpleError
