"""The LSP tool."""

import asyncio
from itertools import filterfalse, islice
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal

from msgspec import Meta

from ketch.engine.runtime import Runtime
from ketch.engine.schemas import UNADVERTISED
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult, prose
from ketch.errors import ToolError
from ketch.features.lsp import disk, rendering, source, wire
from ketch.features.lsp.catalog import NoServerError, Program
from ketch.features.lsp.feature import LanguageServers
from ketch.features.lsp.questions import Questions

MAX_SERVERS_SEARCHED = 3
_FromOne = Annotated[int, Meta(ge=1)]


class LspParameters(Parameters, frozen=True):
    op: Literal["definition", "references", "hover", "symbols", "diagnostics"]
    path: str = ""
    line: _FromOne | None = None
    symbol: str = ""
    column: _FromOne | None = None
    query: Annotated[str, UNADVERTISED] = ""

    @property
    def name(self) -> str:
        return (self.symbol or self.query).strip()


def tools(runtime: Runtime, servers: LanguageServers) -> list[Tool[Any]]:
    lsp = _Lsp(runtime, servers)
    tool = Tool(
        name="LSP",
        description=prose(__file__, "lsp.md"),
        parameters=LspParameters,
        run=lsp.run,
        access=lsp.access,
        read_only=True,
    )
    return [tool]


class _Lsp:
    def __init__(self, runtime: Runtime, servers: LanguageServers) -> None:
        self._workspace = runtime.workspace
        self._servers = servers

    def _path(self, given: LspParameters) -> Path:
        return self._workspace.resolve(given.path) if given.path else self._workspace.root

    def access(self, given: LspParameters) -> Access:
        place = f"{given.path}:{given.line}" if given.line else given.path
        summary = " ".join(filter(None, [given.op, place, given.name]))
        return Access(summary, reads=[self._path(given)])

    async def run(self, given: LspParameters, _call: Invocation) -> ToolResult:
        path = self._path(given)
        (await self._servers.catalog()).forget_programs()  # one may have been installed since
        await self._servers.expect_changes()  # as by a job in the background
        if not await asyncio.to_thread(path.is_dir):
            return ToolResult(await self._about_file(given, path))
        if given.op != "symbols":
            raise ToolError(f"op={given.op} needs the path of a file.")
        if not given.name:
            raise ToolError("op=symbols needs the path of a file, or a symbol to search for.")
        return ToolResult(await self._search(given.name, await self._samples(path), path))

    async def _about_file(self, given: LspParameters, path: Path) -> str:
        text = await asyncio.to_thread(source.load, path, self._workspace.shown(path))
        program = await (await self._servers.catalog()).require(path)
        if given.op == "symbols" and given.name:
            return await self._search(given.name, [(program, path)], self._workspace.root)
        async with (await self._servers.pool()).using(program) as server:
            questions = await Questions.about(path, text, server, self._workspace)
            if given.op == "symbols":
                return await questions.outline()
            if given.op == "diagnostics":
                return await questions.diagnostics()
            place = await questions.place_of(given.name, given.line, given.column)
            ask = {
                "definition": questions.definition,
                "references": questions.references,
                "hover": questions.hover,
            }
            answer = await ask[given.op](place)
        number = text.number_of(place.index)
        return answer if given.line in (None, number) else f"[Taken from line {number}]\n{answer}"

    async def _samples(self, folder: Path) -> list[tuple[Program, Path]]:
        """The servers for the folder's commonest kinds of file, each with one such file."""
        names = await disk.listing(folder, self._workspace.environ)
        catalog = await self._servers.catalog()
        samples: dict[str, tuple[Program, Path]] = {}
        obstacles = []
        for path in await asyncio.to_thread(self._one_of_each_kind, folder, names):
            try:
                program = await catalog.require(path)
                samples.setdefault(program.name, (program, path))
            except ToolError as error:
                obstacles.append(error)
        if not samples:
            telling = [each for each in obstacles if not isinstance(each, NoServerError)]
            raise (telling or obstacles or [ToolError("There are no files to search.")])[0]
        return list(samples.values())[:MAX_SERVERS_SEARCHED]

    def _one_of_each_kind(self, folder: Path, names: list[str]) -> list[Path]:
        by_kind: dict[str, list[str]] = {}
        for name in sorted(names):
            by_kind.setdefault(PurePath(name).suffix, []).append(name)
        samples: list[Path] = []
        for group in sorted(by_kind.values(), key=len, reverse=True):
            paths = (folder / name for name in group)
            samples += islice(filterfalse(self._workspace.hidden_by, paths), 1)
        return samples

    async def _search(self, name: str, samples: list[tuple[Program, Path]], folder: Path) -> str:
        found: list[wire.Symbol] = []
        problems = []
        for program, path in samples:
            text = await asyncio.to_thread(source.load_if_text, path) or source.Source("")
            try:
                async with (await self._servers.pool()).using(program) as server:
                    # Some servers know of no project until one of its files is open.
                    questions = await Questions.about(path, text, server, self._workspace)
                    found += await questions.symbols_like(name)
            except ToolError as error:
                problems.append(str(error))
        if len(problems) == len(samples):
            raise ToolError("\n".join(problems))
        rows = await asyncio.to_thread(self._best_matches, name, found, folder)
        return "\n".join([rows or "No symbols match.", *problems])

    def _best_matches(self, name: str, found: list[wire.Symbol], folder: Path) -> str:
        """Servers match loosely, so those of their matches that hold the name are preferred."""
        word = source.last_word(name)
        places: list[tuple[wire.Location, str]] = []
        for symbol in found:
            path = wire.path_of(symbol.location.address) if symbol.location else None
            if symbol.location and path and path.is_relative_to(folder):
                places.append((symbol.location, source.last_word(symbol.name)))
        close = [place for place in places if word.lower() in place[1].lower()] or places
        close.sort(key=lambda place: (place[1] != word, place[0].address, place[0].start))
        return rendering.locations([location for location, _ in close], self._workspace)
