"""The Read tool."""

import asyncio
import threading
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from ketch.config.encoding import Encoding
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult, prose
from ketch.engine.workspace import Workspace
from ketch.errors import ToolError
from ketch.features.files import textfile
from ketch.features.files.paging import read_page
from ketch.features.files.seen import SeenFiles
from ketch.text import byte_length, counted, human_size, well_formed

READ_CAP_BYTES = 50_000
DEFAULT_LINES = 2000
# A file that does not fit opens with a short page, since it may be the wrong file or part.
_FIRST_PAGE_BYTES = 16_000
_FOOTER_BYTES = 200
# Up to this size, a file is read at once, and counts as seen once all its pages have been.
_LOADED_BYTES = 2_000_000
_MAX_FOLDER_ENTRIES = 500


class ReadParameters(Parameters, frozen=True):
    file_path: str
    offset: Annotated[int, Meta(ge=0, le=2**53)] | None = None
    limit: Annotated[int, Meta(ge=1, le=2**53)] | None = None


class Read:
    def __init__(self, runtime: Runtime, seen: SeenFiles) -> None:
        self._workspace = runtime.workspace
        self._secrets = runtime.secrets
        self._seen = seen
        self._tools = runtime.tools

    @property
    def _cap(self) -> int:
        return self._tools.cap(READ_CAP_BYTES)

    def tool(self) -> Tool[ReadParameters]:
        return Tool(
            name="Read",
            description=prose(__file__, "read.md"),
            lean_description="Read a file, or list a folder.",
            parameters=ReadParameters,
            run=self._run,
            access=self._access,
            read_only=True,
            listed=True,
            cap_bytes=READ_CAP_BYTES,
        )

    def _access(self, given: ReadParameters) -> Access:
        path = self._workspace.resolve(given.file_path)
        return Access(self._workspace.shown(path), reads=[path])

    async def _run(self, given: ReadParameters, call: Invocation) -> ToolResult:
        stop = threading.Event()
        try:
            return await asyncio.to_thread(self._read, given, call.access.reads[0], stop)
        finally:
            stop.set()  # ends a long skip when the call is cancelled

    def _read(self, given: ReadParameters, path: Path, stop: threading.Event) -> ToolResult:
        if path.is_dir():
            return ToolResult(_listing(path, self._workspace))
        size = textfile.require_regular(path, given.file_path, self._workspace).st_size
        with path.open("rb") as file:
            start = file.read(_LOADED_BYTES + 1)
        encoding = textfile.require_text(start, given.file_path, size)
        digest = textfile.digest(start) if len(start) <= _LOADED_BYTES else None
        if digest and given.offset is None and given.limit is None:
            text = well_formed(start[len(encoding.bom) :].decode(encoding.codec, "replace"))
            if byte_length(text) <= self._cap:
                shown = text if text.strip() else "(The file is empty or blank.)"
                return ToolResult(shown, on_delivered=partial(self._seen.saw_whole, path, digest))
        self._secrets.notice_private_keys(start.decode(encoding.codec, "replace"))
        return self._paged(given, path, encoding, digest, stop)

    def _paged(
        self,
        given: ReadParameters,
        path: Path,
        encoding: Encoding,
        digest: str | None,
        stop: threading.Event,
    ) -> ToolResult:
        first = given.offset or 1
        is_range = given.offset is not None or given.limit is not None
        room = (self._cap if is_range else min(self._cap, _FIRST_PAGE_BYTES)) - _FOOTER_BYTES
        wanted = range(first, first + (given.limit or DEFAULT_LINES))
        page = read_page(path, encoding, wanted, room, stop)
        if not page.rows and first > 1:
            raise ToolError(f"{given.file_path} has only {counted(page.first - 1, 'line')}.")
        lines = range(first, first + len(page.rows))
        text = "\n".join(page.rows) or "(The file is empty.)"
        if not page.reached_end:
            size = human_size(path.stat().st_size)
            text += f"\n[The file is {size}. Go on with offset={lines.stop}.]"
        if digest is None or page.has_clipped_lines:
            return ToolResult(text)
        mark_seen = partial(self._seen.saw_lines, path, digest, lines, page.reached_end)
        return ToolResult(text, on_delivered=mark_seen)


def _listing(folder: Path, workspace: Workspace) -> str:
    shown = [path for path in folder.iterdir() if not workspace.hidden_by(path)]
    names = sorted(path.name + ("/" if path.is_dir() else "") for path in shown)
    more = len(names) - _MAX_FOLDER_ENTRIES
    footer = [f"[{more} more. Narrow it with Glob.]"] if more > 0 else []
    return "\n".join(names[:_MAX_FOLDER_ENTRIES] + footer) or "(The folder is empty.)"
