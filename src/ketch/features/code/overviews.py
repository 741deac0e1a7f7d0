"""The answers about files and folders: outline, structure and hotspots."""

import heapq
import os
from collections import Counter, defaultdict

import msgspec

from ketch.errors import ToolError
from ketch.features.code import database, languages
from ketch.features.code.facts import TOP_LEVEL, VALUE_KINDS, Reach, Role
from ketch.features.code.index import Index, Symbol, bounds_of
from ketch.features.code.presenting import BY_NAME, Presenter
from ketch.features.code.project import Project
from ketch.features.code.questions import Answer, Row
from ketch.features.code.resolving import Resolver

MAX_HOTSPOTS = 100
_MAX_SKIPPED = 10


class Part(msgspec.Struct, array_like=True):
    """A folder with all that is in it, or a file."""

    path: bytes
    depth: int
    kind: str
    files: int = 0
    lines: int = 0
    symbols: int = 0
    lines_by_language: dict[str, int] = {}


class Structure(msgspec.Struct, array_like=True):
    parts: list[Part]
    # Names of files, each with the reason why it is not indexed.
    skipped: list[tuple[bytes, str]]


class Hotspot(msgspec.Struct, array_like=True):
    file: int
    number: int
    files: int
    references: int


def outline(index: Index, show: Presenter, project: Project, scope: bytes) -> Answer:
    """Of a folder, it gives what is at the top level of each file."""
    files = index.files_in(scope)
    if not files:
        raise ToolError(
            f"{show.shown(scope)} is not indexed: it is ignored, or holds none of "
            f"{languages.NAMES}."
        )
    is_one_file = files[0].path == scope
    if is_one_file and files[0].problem:
        raise ToolError(f"{show.shown(scope)} is not indexed: {files[0].problem}.")
    found: list[tuple[Symbol, int]] = []
    for file in files:
        project.check_stop()
        depths = {TOP_LEVEL: -1}
        for symbol in index.symbols_in(file):
            depth = depths[symbol.number] = depths[symbol.parent] + 1
            if is_one_file or (depth == 0 and symbol.kind not in VALUE_KINDS):
                found.append((symbol, depth))

    def row(each: tuple[Symbol, int]) -> Row:
        return msgspec.structs.replace(show.definition(each[0]), depth=each[1])

    return show.page(found, row)


def structure(index: Index, show: Presenter, scope: bytes, depth: int) -> Answer:
    topic = b"structure %d %s" % (depth, scope)
    found = database.remembered(
        index.connection, topic, Structure, lambda: _structure(index, scope, depth)
    )

    def row(part: Part) -> Row:
        by_size = Counter(part.lines_by_language).most_common()
        return Row(
            show.shown(part.path),
            kind=part.kind,
            depth=part.depth,
            files=part.files,
            lines=part.lines,
            symbols=part.symbols,
            languages=[language for language, _ in by_size],
        )

    notes = [
        f"Not indexed: {show.shown(name)}: {why}." for name, why in found.skipped[:_MAX_SKIPPED]
    ]
    if len(found.skipped) > _MAX_SKIPPED:
        notes.append(f"Nor are {len(found.skipped) - _MAX_SKIPPED} more files.")
    return show.page(found.parts, row, *notes)


def _structure(index: Index, scope: bytes, depth: int) -> Structure:
    query = """SELECT path, language, lines, symbols, problem FROM files
        WHERE path = ? OR path BETWEEN ? AND ? ORDER BY path"""
    rows = index.connection.execute(query, (scope, *bounds_of(scope))).fetchall()
    indexed = [row[:-1] for row in rows if not row[-1]]
    # Folders that hold only one other, as in src/main/java/org, take no level.
    top = os.path.commonpath([path for path, *_ in indexed]) if indexed else scope
    parts: dict[bytes, Part] = {}
    for path, language, lines, symbols in indexed:
        steps = path[len(top) :].strip(b"/").split(b"/") if path != top else []
        # Files are listed only at the first level, where they would else be in no row.
        levels = 1 if len(steps) == 1 else min(depth, max(len(steps) - 1, 0))
        for level in range(levels + 1):
            name = b"/".join([top, *steps[:level]]).lstrip(b"/")
            if name not in parts:
                parts[name] = Part(name, level, "file" if name == path else "folder")
            _count(parts[name], language, lines, symbols)

    def largest_first(part: Part) -> list[tuple[int, bytes]]:
        chain = [part]
        while chain[-1].depth:
            chain.append(parts[chain[-1].path.rpartition(b"/")[0]])
        return [(-each.lines, each.path) for each in reversed(chain)]

    skipped = [(row[0], row[-1]) for row in rows if row[-1]]
    return Structure(sorted(parts.values(), key=largest_first), skipped)


def _count(part: Part, language: str, lines: int, symbols: int) -> None:
    part.files += 1
    part.lines += lines
    part.symbols += symbols
    part.lines_by_language[language] = part.lines_by_language.get(language, 0) + lines


def hotspots(index: Index, show: Presenter, project: Project, scope: bytes) -> Answer:
    found = database.remembered(
        index.connection,
        b"hotspots " + scope,
        list[Hotspot],
        lambda: _hotspots(index, project, scope),
    )

    def row(hotspot: Hotspot) -> Row:
        symbol = index.symbol(index.file(hotspot.file), hotspot.number)
        assert symbol is not None
        counts = {"files": hotspot.files, "references": hotspot.references}
        return msgspec.structs.replace(show.definition(symbol), **counts)

    return show.page(found, row, BY_NAME)


def _hotspots(index: Index, project: Project, scope: bytes) -> list[Hotspot]:
    """By how many files use each. Only uses that point to one definition count."""
    query = "SELECT name, count(*) FROM mentions GROUP BY name ORDER BY 2 DESC, 1"
    resolver = Resolver(index)
    found: list[tuple[Symbol, Counter[int]]] = []
    highest: list[int] = []
    for name, files in index.connection.execute(query).fetchall():
        project.check_stop()
        if len(highest) == MAX_HOTSPOTS and files < highest[0]:
            break  # no later name is in enough files
        if any(_may_be_hot(symbol, scope) for symbol in index.named(name)):
            for symbol, by_file in _uses_by_file(index, resolver, name).items():
                if _may_be_hot(symbol, scope):
                    found.append((symbol, by_file))
                    push = heapq.heappush if len(highest) < MAX_HOTSPOTS else heapq.heappushpop
                    push(highest, len(by_file))
    found.sort(key=lambda each: (-len(each[1]), -each[1].total(), each[0].rank()))
    return [
        Hotspot(symbol.file.id, symbol.number, len(by_file), by_file.total())
        for symbol, by_file in found[:MAX_HOTSPOTS]
    ]


def _may_be_hot(symbol: Symbol, scope: bytes) -> bool:
    is_field = symbol.kind == "variable" and symbol.reach == Reach.MEMBER
    return not is_field and symbol.kind != "module" and symbol.file.lies_in(scope)


def _uses_by_file(index: Index, resolver: Resolver, name: str) -> dict[Symbol, Counter[int]]:
    uses: dict[Symbol, Counter[int]] = defaultdict(Counter)
    for reference in index.references_to(name):
        if reference.mention.role != Role.IMPORT:
            meaning = resolver.meaning(reference)
            if meaning.is_plain:
                uses[min(meaning.likely, key=lambda each: each.number)][reference.file.id] += 1
    return uses
