"""Change one part of valid JSON text, in the text's own style, and no byte of the rest."""

import json
import re

import msgspec

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[ \t\r\n]*")


class Item(msgspec.Struct, frozen=True):
    """Where an object's member, or an array's element, is. An element's key is empty."""

    key: str
    start: int
    value_start: int
    end: int


def items(text: str, opening: int) -> list[Item]:
    """Those of the object or array whose bracket is at `opening`."""
    found = []
    at = skip_space(text, opening + 1)
    while text[at] not in "]}":
        key, start = "", at
        if text[opening] == "{":
            key, at = _DECODER.raw_decode(text, at)
            at = skip_space(text, skip_space(text, at) + 1)
        end = _DECODER.raw_decode(text, at)[1]
        found.append(Item(key, start, at, end))
        at = skip_space(text, end)
        if text[at] == ",":
            at = skip_space(text, at + 1)
    return found


def member(text: str, opening: int, key: str) -> Item | None:
    """Of two with the same key, the last is the one that readers take."""
    return next((item for item in reversed(items(text, opening)) if item.key == key), None)


def skip_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


class Style(msgspec.Struct, frozen=True):
    # Empty if the text is all on one line.
    newline: str
    indent: str
    colon: str
    escapes_non_ascii: bool

    @classmethod
    def of(cls, text: str) -> "Style":
        """`text` is an object with at least one member."""
        opening = skip_space(text, 0)
        start = skip_space(text, opening + 1)
        line_break = re.search(r"(\r\n|\n|\r)([ \t]*)\Z", text[opening + 1 : start])
        newline, indent = line_break.groups() if line_break else ("", "")
        key_end = _DECODER.raw_decode(text, start)[1]
        colon = text[key_end : skip_space(text, skip_space(text, key_end) + 1)]
        has_escapes = re.search(r"(?<!\\)\\u(?!00[0-7])[0-9a-fA-F]{4}", text) is not None
        return cls(newline, indent, colon, has_escapes and text.isascii())

    @property
    def _comma(self) -> str:
        return ", " if not self.newline and self.colon.endswith(" ") else ","

    def _line(self, depth: int) -> str:
        return self.newline + self.indent * depth

    def written(self, value: object, depth: int) -> str:
        text = json.dumps(
            value,
            ensure_ascii=self.escapes_non_ascii,
            indent=self.indent if self.newline else None,
            separators=(self._comma, self.colon),
        )
        return text.replace("\n", self._line(depth))

    def inserted(self, text: str, opening: int, position: int, new: str, depth: int) -> str:
        """With `new` as an item of the container, whose items are at `depth`."""
        present, gap = items(text, opening), self._comma + self._line(depth)
        if not present:
            inside = self._line(depth) + new + self._line(depth - 1)
            return text[: opening + 1] + inside + text[skip_space(text, opening + 1) :]
        if position == 0:
            return text[: present[0].start] + new + gap + text[present[0].start :]
        end = present[position - 1].end
        return text[:end] + gap + new + text[end:]

    def with_member(self, text: str, opening: int, key: str, value: object, depth: int) -> str:
        written = self.written(value, depth)
        if old := member(text, opening, key):
            return text[: old.value_start] + written + text[old.end :]
        position = sum(item.key < key for item in items(text, opening))  # Jupyter sorts keys
        return self.inserted(text, opening, position, f'"{key}"{self.colon}{written}', depth)


def removed(text: str, opening: int, position: int) -> str:
    present = items(text, opening)
    item = present[position]
    if position > 0:
        return text[: present[position - 1].end] + text[item.end :]
    if len(present) > 1:
        return text[: item.start] + text[present[1].start :]
    return text[: opening + 1] + text[skip_space(text, item.end) :]


def without_member(text: str, opening: int, key: str) -> str:
    while old := member(text, opening, key):
        text = removed(text, opening, items(text, opening).index(old))
    return text
