"""Reads keys, one at a time, into commands: `["x][count][operator][count]key[character]`."""

from collections.abc import Generator

import msgspec

from ketch.frontends.tui.vim import registers
from ketch.frontends.tui.vim.limits import MAX_COUNT
from ketch.frontends.tui.vim.motions import SEARCHES

OPERATORS = ("d", "c", "y", "g~", "gu", "gU")
OBJECTS = ("i", "a")

_SYNONYMS = {
    "left": "h",
    "right": "l",
    "up": "k",
    "down": "j",
    "end": "$",
    "enter": "+",
    "delete": "x",
}
_SHORTHANDS = {
    "x": ("d", "l"),
    "X": ("d", "h"),
    "D": ("d", "$"),
    "s": ("c", "l"),
    "C": ("c", "$"),
    "S": ("c", "_"),
    "Y": ("y", "_"),
}
NAMED_KEYS = frozenset({*_SYNONYMS, "escape", "home", "backspace", "ctrl+r"})


class Command(msgspec.Struct, frozen=True):
    key: str
    """A motion, an action, or the `i` or `a` of a text object."""
    character: str = ""
    operator: str = ""
    typed_count: int | None = None
    register: str = ""

    @property
    def count(self) -> int:
        return self.typed_count or 1


class Reader:
    """Collects the keys of one command."""

    def __init__(self, visual: bool) -> None:
        self.keys = ""
        self.operator = ""
        self._visual = visual
        self._count: int | None = None
        self._grammar = self._command()
        next(self._grammar)

    def feed(self, key: str) -> Command | None:
        """The command, once it is whole. One that makes no sense has an empty key."""
        self.keys += key
        try:
            self._grammar.send(key)
        except StopIteration as finished:
            command: Command = finished.value
            return command
        return None

    def _command(self) -> Generator[None, str, Command]:
        register = ""
        key = yield from self._counted_key()
        while key == '"':
            register = yield
            if register not in registers.NAMES:
                return Command("")
            key = yield from self._counted_key()
        if not self._visual and key in _SHORTHANDS:
            self.operator, key = _SHORTHANDS[key]
        elif not self._visual and key in OPERATORS:
            self.operator = key
            key = yield from self._counted_key()
            if key in (self.operator, self.operator[-1]):
                key = "_"
        character = ""
        if self._takes_character(key):
            character = yield
            if character == "enter" and key == "r":
                character = "\n"
            if len(character) != 1:
                return Command("")
        return Command(key, character, self.operator, self._count, register)

    def _takes_character(self, key: str) -> bool:
        if key in OBJECTS:
            return self._visual or bool(self.operator)
        return key in SEARCHES or key == "r"

    def _counted_key(self) -> Generator[None, str, str]:
        count = 0
        key = yield
        while key.isascii() and key.isdigit() and (count or key != "0"):
            count = min(count * 10 + int(key), MAX_COUNT)
            key = yield
        if count:
            self._count = min((self._count or 1) * count, MAX_COUNT)
        if key == "g":
            key += yield
        return _SYNONYMS.get(key, key)
