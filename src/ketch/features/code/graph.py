"""Who uses a symbol, and what it calls."""

from collections.abc import Iterator

import msgspec

from ketch.features.code.facts import CALLABLE_KINDS, TYPE_KINDS, Role
from ketch.features.code.index import File, Index, Reference, Symbol
from ketch.features.code.namesakes import NONE, Symbols
from ketch.features.code.project import Project
from ketch.features.code.resolving import Resolver

MAX_EDGES = 2000


class Caller(msgspec.Struct, frozen=True):
    reference: Reference
    # None for code at the top level of a file.
    symbol: Symbol | None
    is_certain: bool
    depth: int


class Callee(msgspec.Struct, frozen=True):
    # What the name may mean, likeliest first.
    symbols: list[Symbol]
    is_certain: bool
    depth: int


class Graph:
    def __init__(self, index: Index, project: Project) -> None:
        self._index = index
        self._project = project
        self._resolver = Resolver(index)

    def references(
        self, targets: list[Symbol], with_remote: bool = True
    ) -> Iterator[tuple[Reference, bool]]:
        """The mentions that may mean one of the targets, and whether each surely does.

        A remote one is a mention that points elsewhere, or nowhere.
        """
        wanted = {meant for target in targets for meant in self._stand_ins(target)}
        for key in sorted({symbol.key for symbol in wanted}):
            for reference in self._index.references_to(key):
                self._project.check_stop()
                meaning = self._resolver.meaning(reference)
                if not wanted.isdisjoint(meaning.likely):
                    yield reference, meaning.is_plain or meaning.likely <= wanted
                elif with_remote and not wanted.isdisjoint(meaning.possible):
                    yield reference, False

    def _stand_ins(self, symbol: Symbol) -> list[Symbol]:
        """A constructor is called by its class's name, and a prototype means its definition."""
        if symbol.kind == "constructor":
            classes = [s for s in self._index.named(symbol.holder) if s.kind in TYPE_KINDS]
            return [s for s in classes if s.file == symbol.file] or classes
        if symbol.kind == "declaration":
            return [s for s in self._index.named(symbol.name) if s.holder == symbol.holder]
        return [symbol]

    def callers(self, targets: list[Symbol], max_depth: int) -> list[Caller]:
        """Nearest first, each once. An uncertain one is listed, and not followed."""
        found: dict[Symbol | File, Caller] = {}
        start = set(targets)
        for depth in range(1, max_depth + 1):
            level = []
            references = self.references(targets, with_remote=depth == 1)
            for reference, is_certain in sorted(references, key=reading_order):
                owner = self._index.owner(reference)
                if reference.mention.role == Role.IMPORT or owner in start:
                    continue
                earlier = found.get(owner or reference.file)
                if earlier is None or (is_certain and not earlier.is_certain):
                    found[owner or reference.file] = Caller(reference, owner, is_certain, depth)
                    level += [owner] if owner and is_certain else []
            targets = level
            if len(found) > MAX_EDGES:
                break
        return sorted(found.values(), key=lambda each: (not each.is_certain, each.depth))

    def callees(self, start: Symbol, max_depth: int) -> list[Callee]:
        """A tree, in the order of the calls. Each symbol is opened once, where it is nearest."""
        children: dict[Symbol, list[Callee]] = {}
        level, edges = [start], 0
        for depth in range(1, max_depth + 1):
            following = []
            for symbol in level:
                if symbol not in children and edges <= MAX_EDGES:
                    children[symbol] = self._called_by(symbol, depth)
                    edges += len(children[symbol])
                    following += [each.symbols[0] for each in children[symbol] if each.is_certain]
            level = following
        return list(_flattened(start, children, 1))

    def _called_by(self, symbol: Symbol, depth: int) -> list[Callee]:
        found: dict[Symbols, Callee] = {}
        for reference in self._made_by(symbol, is_start=depth == 1):
            self._project.check_stop()
            meaning = self._resolver.meaning(reference)
            meant = meaning.likely
            if reference.mention.role == Role.USE:  # a function that is handed on as a value
                is_handed_on = meaning.is_plain and all(s.kind in CALLABLE_KINDS for s in meant)
                meant = meant if is_handed_on else NONE
            if meant and meant not in found:
                found[meant] = Callee(sorted(meant, key=Symbol.rank), meaning.is_plain, depth)
        return list(found.values())

    def _made_by(self, symbol: Symbol, is_start: bool) -> list[Reference]:
        """To call a class is to run its constructor. To ask about one is to ask about all of it."""
        inside = {symbol.number}
        for each in self._index.symbols_in(symbol.file)[symbol.number + 1 :]:
            is_member = each.parent == symbol.number and symbol.kind in TYPE_KINDS
            if each.parent in inside and (is_start or not is_member or each.kind == "constructor"):
                inside.add(each.number)
        made = [
            reference
            for reference in self._index.references_in(symbol.file)
            if reference.mention.owner in inside and reference.mention.role != Role.IMPORT
        ]
        return sorted(made, key=lambda reference: reference.mention.line)


def reading_order(found: tuple[Reference, bool]) -> tuple[object, ...]:
    reference, is_certain = found
    file, mention = reference.file, reference.mention
    return not is_certain, file.is_test, file.path, mention.line, mention.role != Role.CALL


def _flattened(
    symbol: Symbol, children: dict[Symbol, list[Callee]], depth: int
) -> Iterator[Callee]:
    if symbol in children and all(each.depth == depth for each in children[symbol]):
        for callee in children.pop(symbol):
            yield callee
            if callee.is_certain:
                yield from _flattened(callee.symbols[0], children, depth + 1)
