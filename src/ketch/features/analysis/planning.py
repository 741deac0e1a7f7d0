"""Split the inputs into parts, and batch the small ones. It blocks."""

import os
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

from ketch.engine.workspace import Workspace
from ketch.errors import UsageError
from ketch.features.analysis import inputs, listing
from ketch.features.analysis.inputs import Input, UnreadableError
from ketch.features.analysis.kinds import Kind
from ketch.features.analysis.parts import FRAME_BYTES, Part, Piece, digest_of
from ketch.features.analysis.problems import Problems
from ketch.features.analysis.splitting import code, json_files, tables, text
from ketch.features.analysis.splitting.spans import Cut, Job
from ketch.features.analysis.watch import Watch
from ketch.features.code.facts import Definition
from ketch.text import byte_length

MAX_PARTS = 200_000
_LEAST_ROOM = 200
_SPLITTERS = {
    "table": tables.split,
    "json": json_files.document,
    "jsonl": json_files.lines,
    "log": text.log,
}


def gather(
    workspace: Workspace, paths: list[Path], scratch: Path, problems: Problems, watch: Watch
) -> list[Input]:
    sources = []
    for number, path in enumerate(listing.files_in(workspace, paths, problems)):
        name = listing.name_of(workspace, path)
        try:
            sources.append(inputs.prepare(name, path, scratch / str(number), watch))
        except UnreadableError as error:
            problems.add(name, f"skipped: {error}")
    return [source for source in sources if source.size]


class Splitter:
    def __init__(self, rooms: Mapping[Kind, int], problems: Problems, watch: Watch) -> None:
        self._rooms = rooms
        self._problems = problems
        self._watch = watch
        self._definitions: dict[Path, list[Definition]] = {}
        self._parts: dict[Kind, list[Part]] = {kind: [] for kind in rooms}

    def parse_code(self, sources: list[Input], workspace: Workspace, scratch: Path) -> None:
        long = [each for each in sources if each.kind == "code" and self._needs_cuts(each)]
        self._definitions = code.definitions_in(long, workspace, scratch, self._watch)

    def split(self, sources: list[Input]) -> list[Part]:
        self._watch.total = sum(source.size for source in sources)
        for source in sources:
            try:
                for piece in self._pieces(source):
                    self._batch(piece)
                    self._watch.advance(piece.span.end - piece.span.start)
            except UnreadableError as error:
                self._problems.add(source.name, f"skipped: {error}")
        return [part for parts in self._parts.values() for part in parts]

    def _room_for(self, source: Input) -> int:
        return self._rooms[source.kind] - FRAME_BYTES - byte_length(source.name)

    def _needs_cuts(self, source: Input) -> bool:
        try:
            with inputs.opened(source.path) as stream:
                return not code.is_whole(Job(source, stream, self._room_for(source), Problems()))
        except UnreadableError:
            return False  # it is named when it is split

    def _pieces(self, source: Input) -> Iterator[Piece]:
        room = self._room_for(source)
        if room < _LEAST_ROOM:
            raise UnreadableError("its name leaves no room in the analyst's window")
        with inputs.opened(source.path) as stream:
            for cut in self._cuts(Job(source, stream, room, self._problems)):
                for span in cut.spans:
                    data = os.pread(stream.fileno(), span.end - span.start, span.start)
                    if data.strip():
                        yield Piece(
                            source, span, cut.render, cut.context, cut.heading, digest_of(data)
                        )

    def _cuts(self, job: Job) -> Iterator[Cut]:
        if job.source.kind == "code":
            return code.split(job, self._definitions.get(job.source.path))
        if splitter := _SPLITTERS.get(job.source.kind):
            return chain(splitter(job), text.oversized(job))
        return text.prose(job)

    def _batch(self, piece: Piece) -> None:
        kind = piece.source.kind
        parts = self._parts[kind]
        if parts and parts[-1].cost + piece.cost <= self._rooms[kind]:
            last = parts[-1]
            if kind != "code" or last.lines + piece.lines <= code.MAX_LINES:
                last.pieces.append(piece)
                last.cost += piece.cost
                last.lines += piece.lines
                return
        parts.append(Part(kind, [piece], piece.cost, piece.lines))
        if sum(map(len, self._parts.values())) > MAX_PARTS:
            raise UsageError(f"That makes over {MAX_PARTS:,} parts. Analyse less at once.")
