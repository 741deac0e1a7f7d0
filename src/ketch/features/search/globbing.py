"""The Glob tool."""

import asyncio
import os
from contextlib import aclosing
from pathlib import Path

from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult, prose
from ketch.engine.workspace import Workspace
from ketch.errors import ToolError
from ketch.features.search import ripgrep
from ketch.features.search.patterns import matching, split_fixed_start

MAX_FILES = 5000
_MAX_LISTING_BYTES = 64_000_000


class GlobParameters(Parameters, frozen=True):
    pattern: str
    path: str | None = None


class Glob:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def tool(self) -> Tool[GlobParameters]:
        return Tool(
            name="Glob",
            description=prose(__file__, "glob.md"),
            parameters=GlobParameters,
            run=self._run,
            access=lambda given: Access(given.pattern, reads=[self._split(given)[0]]),
            read_only=True,
            listed=True,
        )

    def _split(self, given: GlobParameters) -> tuple[Path, str]:
        """The folder that the pattern's fixed start names, and the pattern from there on."""
        start, pattern = split_fixed_start(given.pattern)
        base = self._workspace.resolve(given.path or ".")
        folder = start if start.startswith(("/", "~/")) else f"{base}/{start}"
        return self._workspace.resolve(folder), pattern

    async def _run(self, given: GlobParameters, _call: Invocation) -> ToolResult:
        folder, pattern = self._split(given)
        if not folder.is_dir():
            raise ToolError(f"There is no folder {self._workspace.shown(folder)}.")
        listing = bytearray()
        search = ripgrep.stream(["--files", "--null"], ".", folder, self._workspace.environ)
        async with aclosing(search):
            async for chunk in search:
                listing += chunk
                if len(listing) > _MAX_LISTING_BYTES:
                    raise ToolError(f"{folder} holds too many files. Give a narrower path.")
        readings = _readings(pattern, is_bare="/" not in given.pattern)
        return ToolResult(await asyncio.to_thread(self._report, folder, listing, readings))

    def _report(self, folder: Path, listing: bytearray, readings: list[str]) -> str:
        found = _newest_matches(folder, bytes(listing), readings)
        found = [path for path in found if not self._workspace.hidden_by(path)]
        rows = [self._workspace.shown(path) for path in found[:MAX_FILES]]
        if len(found) > MAX_FILES:
            rows.append(f"[{len(found) - MAX_FILES} more. Narrow the pattern.]")
        return "\n".join(rows) or "No files match."


def _readings(pattern: str, is_bare: bool) -> list[str]:
    """What the pattern may mean, likeliest first."""
    readings = [pattern]
    if "[" in pattern:
        readings.append(pattern.replace("[", "[[]"))  # a route such as app/[id]/page.tsx
    if is_bare:
        readings += [f"**/{reading}" for reading in readings]  # `*.py`, meant at any depth
    return readings


def _newest_matches(folder: Path, listing: bytes, readings: list[str]) -> list[Path]:
    names = [name.removeprefix("./") for name in os.fsdecode(listing).split("\0") if name]
    for reading in readings:
        if matches := matching(names, reading):
            return sorted((folder / name for name in sorted(matches)), key=_modified, reverse=True)
    return []


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:
        return 0  # deleted since it was listed
