"""The definitions that share a name, grouped so that no mention has to look through them all."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import TypeVar

from ketch.features.code.facts import TYPE_KINDS, Reach
from ketch.features.code.index import Symbol

K = TypeVar("K", bound=Hashable)
Symbols = frozenset[Symbol]
NONE: Symbols = frozenset()
_SHORTEST_HINT = 3


class Group:
    def __init__(self, symbols: Iterable[Symbol]) -> None:
        self.all = frozenset(symbols)

    @cached_property
    def by_file(self) -> dict[int, Symbols]:
        return self._by(lambda symbol: [symbol.file.id])

    @cached_property
    def by_folder(self) -> dict[bytes, Symbols]:
        return self._by(lambda symbol: [symbol.file.folder])

    @cached_property
    def by_module(self) -> dict[str, Symbols]:
        return self._by(lambda symbol: [symbol.file.module])

    @cached_property
    def by_holder(self) -> dict[str, Symbols]:
        return self._by(lambda symbol: [symbol.holder] if symbol.container else [])

    @cached_property
    def outside_tests(self) -> Symbols:
        return frozenset(symbol for symbol in self.all if not symbol.file.is_test)

    def named_like(self, variable: str) -> Symbols:
        """As `_ledger` is like Ledger, and `client` like HttpClient."""
        return self._by_ending.get(_plain(variable), NONE)

    @cached_property
    def _by_ending(self) -> dict[str, Symbols]:
        def endings(symbol: Symbol) -> list[str]:
            holder = symbol.holder
            starts = [at for at, letter in enumerate(holder) if not at or letter.isupper()]
            return [_plain(holder[at:]) for at in starts if len(holder) - at >= _SHORTEST_HINT]

        return self._by(endings)

    def _by(self, keys_of: Callable[[Symbol], list[K]]) -> dict[K, Symbols]:
        groups: dict[K, list[Symbol]] = {}
        for symbol in self.all:
            for key in keys_of(symbol):
                groups.setdefault(key, []).append(symbol)
        return {key: frozenset(group) for key, group in groups.items()}


class Namesakes:
    def __init__(self, symbols: list[Symbol]) -> None:
        # A call of a class's name means the class, and a prototype means its definition.
        symbols = [s for s in symbols if s.kind != "constructor"]
        bodies = {_identity(s) for s in symbols if s.kind != "declaration"}
        symbols = [s for s in symbols if s.kind != "declaration" or _identity(s) not in bodies]
        self.is_empty = not symbols
        self.members = Group(s for s in symbols if s.reach == Reach.MEMBER)
        # What other files can name without an object, as they can a class inside another.
        self.free = Group(s for s in symbols if _is_free(s))
        self.local = Group(s for s in symbols if s.reach == Reach.LOCAL)


def _is_free(symbol: Symbol) -> bool:
    is_inner_type = symbol.reach == Reach.MEMBER and symbol.kind in TYPE_KINDS
    return symbol.reach == Reach.GLOBAL or is_inner_type


def _identity(symbol: Symbol) -> str:
    return symbol.holder if symbol.reach == Reach.MEMBER else ""


def _plain(name: str) -> str:
    return name.replace("_", "").lower()
