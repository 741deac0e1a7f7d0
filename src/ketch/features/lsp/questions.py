"""What the tool asks a server about one file."""

import asyncio
from pathlib import Path

import msgspec

from ketch.engine.workspace import Workspace
from ketch.errors import ToolError
from ketch.features.lsp import rendering, source, wire
from ketch.features.lsp.failures import RefusalError
from ketch.features.lsp.rendering import Finding
from ketch.features.lsp.server import Server
from ketch.features.lsp.source import Place, Source

_Locations = list[wire.Location] | wire.Location | None
_Symbols = list[wire.Symbol] | None


class Questions:
    def __init__(self, path: Path, text: Source, server: Server, workspace: Workspace) -> None:
        self._path = path
        self._text = text
        self._server = server
        self._workspace = workspace
        self._document = {"textDocument": {"uri": path.as_uri()}}

    @classmethod
    async def about(
        cls, path: Path, text: Source, server: Server, workspace: Workspace
    ) -> "Questions":
        await server.catch_up()
        server.show(path, text)
        await server.finish_work()
        return cls(path, text, server, workspace)

    async def place_of(self, name: str, line: int | None, column: int | None) -> Place:
        if name:
            line = line or await self._line_that_declares(name)
            return await asyncio.to_thread(self._text.at_name, name, line, column)
        if line is None or column is None:
            raise ToolError("Give line and symbol, a name on that line.")
        return await asyncio.to_thread(self._text.at_column, line, column)

    async def definition(self, place: Place) -> str:
        found = await self._locations("definition", place)
        return await self._rows(found) or "No definition found."

    async def references(self, place: Place) -> str:
        found = await self._locations("references", place, context={"includeDeclaration": True})
        found.sort(key=lambda each: (each.address, each.start))
        return await self._rows(found) or "No references found."

    async def hover(self, place: Place) -> str:
        answer = await self._server.ask("textDocument/hover", self._at(place), wire.Hover | None)
        is_shown = answer is not None and not await self._is_defined_in_hidden_file(place)
        return (rendering.hover(answer) if is_shown else "") or "No information found."

    async def outline(self) -> str:
        symbols = await self._symbols()
        return await asyncio.to_thread(rendering.outline, symbols, self._text) or "No symbols."

    async def symbols_like(self, name: str) -> list[wire.Symbol]:
        params = {"query": source.last_word(name)}
        return await self._server.ask("workspace/symbol", params, _Symbols) or []

    async def diagnostics(self) -> str:
        report = await self._server.diagnose(self._path)
        if report.diagnostics is None:
            return "The server has reported nothing on this file. It may still be loading."
        serious = [each for each in report.diagnostics if each.level <= wire.WARNING]
        findings = [Finding(self._path, report.source, each) for each in serious]
        rows = await asyncio.to_thread(
            rendering.diagnostics, findings, self._workspace, rendering.MAX_ROWS
        )
        is_current = report.source.text == self._text.text
        note = "" if is_current else "\n[The server has not reported since the file last changed.]"
        return (rows or "No errors or warnings.") + note

    def _at(self, place: Place) -> dict[str, object]:
        position = self._text.position(place, self._server.encoding)
        return {**self._document, "position": msgspec.to_builtins(position)}

    async def _locations(self, kind: str, place: Place, **more: object) -> list[wire.Location]:
        found = await self._server.ask(f"textDocument/{kind}", self._at(place) | more, _Locations)
        return [found] if isinstance(found, wire.Location) else found or []

    async def _rows(self, found: list[wire.Location]) -> str:
        return await asyncio.to_thread(rendering.locations, found, self._workspace)

    async def _symbols(self) -> list[wire.Symbol]:
        return await self._server.ask("textDocument/documentSymbol", self._document, _Symbols) or []

    async def _line_that_declares(self, name: str) -> int | None:
        """The name's first use may be in a comment, of which servers know nothing."""
        try:
            symbols = await self._symbols()
        except RefusalError:
            return None
        word = source.last_word(name)
        lines = []
        parents: list[str] = []
        for symbol, depth in rendering.walk(symbols):
            parents[depth:] = [source.last_word(symbol.name)]
            if parents[-1] == word:
                is_other_member = not f".{'.'.join(parents)}".endswith(
                    f".{name.replace('::', '.')}"
                )
                lines.append((is_other_member, depth, self._text.number_of(symbol.start.line)))
        return min(lines)[-1] if lines else None

    async def _is_defined_in_hidden_file(self, place: Place) -> bool:
        """A hover would show its value and its comments."""
        try:
            found = await self._locations("definition", place) if self._workspace.hidden else []
        except RefusalError:
            return False
        hidden = (rendering.is_hidden(each.address, self._workspace) for each in found)
        return await asyncio.to_thread(any, hidden)
