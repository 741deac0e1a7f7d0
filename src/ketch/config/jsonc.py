"""JSON with comments and trailing commas. Nodes keep their place, so one value can be edited."""

import json
import re
from collections.abc import Sequence
from typing import Any, NoReturn

import msgspec

from ketch.errors import UsageError

MAX_DEPTH = 64
_BLANK = re.compile(r"(?:[\s\ufeff]+|//[^\r\n]*|#[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\\r\n]|\\.)*+"')
_LITERAL = re.compile(r"(?a)true|false|null|-?(?:0|[1-9]\d{0,99})(?:\.\d+)?(?:[eE][+-]?\d+)?")
_NEWLINE = re.compile(r"\r\n|\r|\n")


class Node(msgspec.Struct):
    value: Any
    start: int
    end: int
    # An object's values by key, or a list's items by their number from 1.
    members: dict[str, "Node"] = {}
    key_start: int = 0


def parse(text: str, source: str) -> Node | None:
    """The document's root, or None if it holds only blanks and comments."""
    parser = _Parser(text, source)
    if not parser.peek():
        return None
    root = parser.value(depth=0)
    if parser.peek():
        parser.fail("the end of the file")
    return root


def line_of(text: str, offset: int) -> int:
    return len(_NEWLINE.findall(text, 0, offset)) + 1


def line_starts(text: str) -> list[int]:
    """For finding the lines of many offsets, with `bisect`."""
    return [0, *(newline.end() for newline in _NEWLINE.finditer(text))]


class _Parser:
    def __init__(self, text: str, source: str) -> None:
        self.text = text
        self.source = source
        self.at = 0

    def peek(self) -> str:
        self.at = _skip_blank(self.text, self.at)
        return self.text[self.at : self.at + 1]

    def fail(self, expected: str) -> NoReturn:
        found = _NEWLINE.split(self.text[self.at : self.at + 1])[0] or "the end of the file"
        shown = repr(found) if len(found) == 1 else found
        line = line_of(self.text, self.at)
        raise UsageError(f"{self.source}, line {line}: expected {expected}, found {shown}.")

    def value(self, depth: int) -> Node:
        first = self.peek()
        if depth > MAX_DEPTH:
            self.fail(f"at most {MAX_DEPTH} levels of nesting")
        if first == "{":
            return self._object(depth)
        if first == "[":
            return self._array(depth)
        if first == '"':
            return self._scalar(_STRING, "a string that closes on the same line")
        return self._scalar(_LITERAL, "a value (text needs double quotes)")

    def _scalar(self, pattern: re.Pattern[str], expected: str) -> Node:
        match = pattern.match(self.text, self.at)
        if match is None:
            self.fail(expected)
        try:
            value = json.loads(match[0], strict=False)
            if isinstance(value, str):
                value.encode()  # rejects half a surrogate pair
        except UnicodeError:
            self.fail("a string of whole characters (save the file as UTF-8)")
        except ValueError:
            self.fail("a string with valid escapes (write a backslash as \\\\)")
        self.at = match.end()
        return Node(value, match.start(), match.end())

    def _object(self, depth: int) -> Node:
        start = self.at
        self.at += 1
        members: dict[str, Node] = {}
        while self.peek() != "}":
            key = self._scalar(_STRING, "a key in double quotes, or '}'")
            if key.value in members:
                line = line_of(self.text, key.start)
                raise UsageError(f"{self.source}, line {line}: the key {key.value} appears twice.")
            if self.peek() != ":":
                self.fail("':'")
            self.at += 1
            members[key.value] = self.value(depth + 1)
            members[key.value].key_start = key.start
            self._separator("}")
        self.at += 1
        return Node({key: node.value for key, node in members.items()}, start, self.at, members)

    def _array(self, depth: int) -> Node:
        start = self.at
        self.at += 1
        items = []
        while self.peek() != "]":
            items.append(self.value(depth + 1))
            items[-1].key_start = items[-1].start
            self._separator("]")
        self.at += 1
        numbered = {str(number): item for number, item in enumerate(items, 1)}
        return Node([item.value for item in items], start, self.at, numbered)

    def _separator(self, closer: str) -> None:
        if self.peek() == ",":
            self.at += 1
        elif self.peek() != closer:
            self.fail(f"',' or '{closer}'")


def _skip_blank(text: str, offset: int) -> int:
    match = _BLANK.match(text, offset)
    return match.end() if match else offset


def with_value(text: str, source: str, path: Sequence[str], value: object) -> str:
    """`text` with one key set, and every other character as it was."""
    newline = _newline_of(text)
    node = parse(text, source)
    if node is None:
        separator = newline if text and not text.endswith(("\n", "\r")) else ""
        return with_value(f"{text}{separator}{{}}{newline}", source, path, value)
    if not isinstance(node.value, dict):
        line = line_of(text, node.start)
        raise UsageError(f"{source}, line {line}: expected an object, as in {{...}}.")
    remaining = list(path)
    while remaining and remaining[0] in node.members:
        node = node.members[remaining.pop(0)]
    if remaining and isinstance(node.value, dict):
        member = f"{_dump(remaining[0])}: {_dump(nested(remaining[1:], value))}"
        return _with_member(text, node, member, newline)
    return text[: node.start] + _dump(nested(remaining, value)) + text[node.end :]


def with_items(text: str, source: str, path: Sequence[str], value: Any) -> str:
    """`text` with more items at the end of a list, and every other character as it was."""
    for item in value:
        node = parse(text, source)
        for key in path:
            node = node.members.get(key) if node else None
        if node is None:
            text = with_value(text, source, path, [item])
        elif not isinstance(node.value, list):
            raise UsageError(f"{source}, line {line_of(text, node.start)}: expected a list.")
        elif item not in node.value:
            text = _with_member(text, node, _dump(item), _newline_of(text))
    return text


def without_member(text: str, parent: Node, name: str) -> str:
    """Comments outside the member stay."""
    member, names = parent.members[name], list(parent.members)
    comma = _comma_after(text, member)
    if comma is None and len(names) > 1:
        comma = _comma_after(text, parent.members[names[-2]])
    before, after = text[: member.key_start], text[member.end :]
    if comma is not None and comma < member.key_start:
        before = before[:comma] + before[comma + 1 :]
    elif comma is not None:
        after = text[member.end : comma] + text[comma + 1 :]
    rest_of_line = re.match(r"[ \t]*(\r\n|\r|\n)", after)
    if rest_of_line and before.rstrip(" \t").endswith(("\n", "\r")):
        return before.rstrip(" \t") + after[rest_of_line.end() :]
    return before + after.lstrip(" \t")


def _comma_after(text: str, node: Node) -> int | None:
    pattern = re.compile(r"(?:[\s\ufeff]+|//[^\r\n]*|#[^\r\n]*|/\*.*?\*/)*+,", re.DOTALL)
    found = pattern.match(text, node.end)
    return found.end() - 1 if found else None


def _newline_of(text: str) -> str:
    found = _NEWLINE.search(text)
    return found[0] if found else "\n"


def nested(path: Sequence[str], value: object) -> Any:
    for key in reversed(path):
        value = {key: value}
    return value


def _dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _with_member(text: str, parent: Node, member: str, newline: str) -> str:
    closer = parent.end - 1
    before = text[:closer].rstrip()
    after = text[len(before) :]
    is_multiline = _NEWLINE.search(text, parent.start, closer) is not None
    if not parent.members:
        indent = _indent_at(text, parent.start)
        closing = "" if _NEWLINE.search(after, 0, closer - len(before)) else newline + indent
        return f"{before}{newline}{indent}  {member}{closing}{after}"
    last = next(reversed(parent.members.values()))
    if text[_skip_blank(text, last.end)] == ",":
        member += ","  # the file's style is trailing commas
    else:
        before = f"{before[: last.end]},{before[last.end :]}"
    gap = newline + _indent_at(text, last.key_start) if is_multiline else " "
    return f"{before}{gap}{member}{after}"


def _indent_at(text: str, offset: int) -> str:
    line = _NEWLINE.split(text[:offset])[-1]
    return line[: len(line) - len(line.lstrip(" \t"))]
