"""The Glob tool."""

import asyncio
import os
import re
from contextlib import aclosing
from pathlib import Path

from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult, prose
from ketch.engine.workspace import Workspace
from ketch.errors import ToolError
from ketch.features.search import ripgrep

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
        pattern = given.pattern + "**" if given.pattern.endswith("/") else given.pattern
        fixed = re.match(r"(?:[^*?\[{/]*/)*", pattern)
        start = fixed[0] if fixed else ""
        base = self._workspace.resolve(given.path or ".")
        folder = start if start.startswith(("/", "~/")) else f"{base}/{start}"
        return self._workspace.resolve(folder), pattern[len(start) :]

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
        found = await asyncio.to_thread(_newest_matches, folder, bytes(listing), pattern)
        rows = [self._workspace.shown(path) for path in found[:MAX_FILES]]
        if len(found) > MAX_FILES:
            rows.append(f"[{len(found) - MAX_FILES} more. Narrow the pattern.]")
        return ToolResult("\n".join(rows) or "No files match.")


def _newest_matches(folder: Path, listing: bytes, pattern: str) -> list[Path]:
    from wcmatch import glob

    names = [name.removeprefix("./") for name in os.fsdecode(listing).split("\0") if name]
    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB
    matches = glob.globfilter(names, pattern, flags=flags)
    if not matches and "/" not in pattern:
        matches = glob.globfilter(names, f"**/{pattern}", flags=flags)  # `*.py`, meant at any depth
    return sorted((folder / name for name in sorted(matches)), key=_modified, reverse=True)


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:
        return 0  # deleted since it was listed
