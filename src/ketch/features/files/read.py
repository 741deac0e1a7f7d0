"""The Read tool."""

import asyncio
import re
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec import Meta

from ketch.config.encoding import Encoding, detect
from ketch.engine.image_kinds import media_type_of
from ketch.engine.runtime import Runtime
from ketch.engine.schemas import UNADVERTISED
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult, prose
from ketch.engine.workspace import Workspace
from ketch.errors import ToolError
from ketch.features.files import textfile
from ketch.features.files.paging import read_page
from ketch.features.files.seen import SeenFiles
from ketch.text import byte_length, counted, human_size, well_formed

if TYPE_CHECKING:
    from ketch.features.files.buffers import Buffers
    from ketch.features.files.notebook import Notebook
    from ketch.features.files.thinning import LongFile

READ_CAP_BYTES = 50_000
DEFAULT_LINES = 2000
_THINNED_OVER_LINES = 500
# A file that does not fit opens with a short page, since it may be the wrong file or part.
_FIRST_PAGE_BYTES = 16_000
_FOOTER_BYTES = 200
# Up to this size, a file is read at once, and counts as seen once all its pages have been.
_LOADED_BYTES = 2_000_000
_MAX_FOLDER_ENTRIES = 500
_SIGNATURE_BYTES = 1024


class ReadParameters(Parameters, frozen=True):
    file_path: str
    offset: Annotated[int, Meta(ge=0, le=2**53)] | None = None
    limit: Annotated[int, Meta(ge=1, le=2**53)] | None = None
    # Another way to give offset and limit, which in a PDF count pages.
    pages: Annotated[str | None, UNADVERTISED] = None

    def __post_init__(self) -> None:
        if not self.pages:
            return
        found = re.fullmatch(r"\s*(\d{1,9})\s*(-\s*(\d{1,9})?)?\s*", self.pages)
        if found is None or not 1 <= int(found[1]) <= int(found[3] or found[1]):
            raise ValueError('pages must be one page or range, from 1, such as "3" or "3-5"')
        first, last = int(found[1]), found[3] if found[2] else found[1]
        msgspec.structs.force_setattr(self, "offset", first)
        msgspec.structs.force_setattr(self, "limit", int(last) - first + 1 if last else None)


class _Opened(msgspec.Struct, frozen=True):
    path: Path
    encoding: Encoding
    # None for a file too large to load.
    digest: str | None
    stop: threading.Event
    size: int
    unsaved: bytes | None


class Read:
    def __init__(
        self, runtime: Runtime, seen: SeenFiles, buffers: Callable[[], "Buffers | None"]
    ) -> None:
        self._buffers = buffers
        self._workspace = runtime.workspace
        self._secrets = runtime.secrets
        self._seen = seen
        self._tools = runtime.tools
        self._level = runtime.settings.code_filter_level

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
        path, stop = call.access.reads[0], threading.Event()
        buffers = self._buffers()
        unsaved = await buffers.unsaved(path) if buffers else None
        try:
            result = await asyncio.to_thread(self._read, given, path, unsaved, stop)
            return result or await self._read_pdf(given, path)
        finally:
            stop.set()  # ends a long skip when the call is cancelled

    def _read(
        self, given: ReadParameters, path: Path, unsaved: bytes | None, stop: threading.Event
    ) -> ToolResult | None:
        """None for a PDF, which is no work for a thread."""
        if path.is_dir():
            return ToolResult(_listing(path, self._workspace))
        size = textfile.size_of(path, given.file_path, self._workspace, unsaved)
        with textfile.opened(path, unsaved) as stream:
            start = stream.read(_LOADED_BYTES + 1)
        if media_type_of(start) and detect(start) is None:
            from ketch.features.files.pictures import read_image

            return read_image(path, given.file_path)
        if b"%PDF-" in start[:_SIGNATURE_BYTES]:
            from ketch.engine.pdf_messages import is_pdf

            if is_pdf(start, path.suffix.lower() == ".pdf"):
                return None
        if given.pages:
            raise ToolError(f"{given.file_path} is no PDF, so leave out pages.")
        if not textfile.is_notebook(path):
            return self._read_text(given, path, start, size, unsaved, stop)
        from ketch.features.files import notebook

        try:
            book = notebook.load(path, given.file_path, unsaved)
        except ToolError as error:  # as after a merge conflict, which is mended in the text
            plain = self._read_text(given, path, start, size, unsaved, stop)
            return msgspec.structs.replace(plain, text=f"[{error} Its text:]\n{plain.text}")
        return self._read_cells(given, path, book)

    def _room(self, given: ReadParameters) -> int:
        is_range = given.offset is not None or given.limit is not None
        return self._cap if is_range else min(self._cap, _FIRST_PAGE_BYTES)

    async def _read_pdf(self, given: ReadParameters, path: Path) -> ToolResult:
        from ketch.engine import pdf
        from ketch.engine.pdf_messages import Job

        job = Job(given.offset or 1, given.limit, self._room(given) - _FOOTER_BYTES)
        pages = await pdf.read(path, given.file_path, job, self._workspace.environ)
        return ToolResult(f"{pages.text}\n{pages.footer}", images=pages.images)

    def _read_cells(self, given: ReadParameters, path: Path, book: "Notebook") -> ToolResult:
        """Only cells count as seen. Write would lose the outputs and metadata that are left out."""
        from ketch.features.files.notebook_view import show

        shown = show(book, given.offset or 1, given.limit, self._room(given), self._secrets)
        mark_seen = partial(self._seen.saw_cells, path, shown.cells)
        return ToolResult(shown.text, images=shown.images, on_delivered=mark_seen)

    def _read_text(
        self,
        given: ReadParameters,
        path: Path,
        start: bytes,
        size: int,
        unsaved: bytes | None,
        stop: threading.Event,
    ) -> ToolResult:
        encoding = textfile.require_text(start, given.file_path, size)
        digest = textfile.digest(start) if len(start) <= _LOADED_BYTES else None
        text = well_formed(encoding.decode_for_reading(start))
        file = _Opened(path, encoding, digest, stop, size, unsaved)
        if digest and given.offset is None and given.limit is None:
            if shortened := self._shortened(given, file, text, digest):
                return shortened
            if byte_length(text) <= self._cap:
                shown = text if text.strip() else "(The file is empty or blank.)"
                return ToolResult(shown, on_delivered=partial(self._seen.saw_whole, path, digest))
        self._secrets.notice_private_keys(text)
        return self._paged(given, file, self._room(given))[0]

    def _shortened(
        self, given: ReadParameters, file: _Opened, text: str, digest: str
    ) -> ToolResult | None:
        """A long source file, thinned or outlined. None leaves it to the plain read."""
        count = text.count("\n") + (not text.endswith("\n"))
        if count <= (DEFAULT_LINES if self._level == "none" else _THINNED_OVER_LINES):
            return None
        from ketch.engine import syntax

        grammar = syntax.grammar_of(file.path)
        if grammar is None:
            return None
        from ketch.features.files import thinning

        long_file = thinning.analyse(text, grammar, digest, self._secrets)
        if long_file is None:
            return None
        room = min(self._cap // 2, _FIRST_PAGE_BYTES)
        if thinned := self._thinned(long_file, byte_length(text), room):
            return thinned
        if count <= DEFAULT_LINES:
            return None
        page, next_line = self._paged(given, file, room)
        outline = long_file.outline(next_line, room - _FOOTER_BYTES)
        return msgspec.structs.replace(page, text=f"{page.text}\n{outline}") if outline else None

    def _thinned(self, long_file: "LongFile", plain_bytes: int, room: int) -> ToolResult | None:
        """Nothing of it counts as seen, as Write would lose what is left out."""
        from ketch.features.files.thinning import fitting

        if self._level == "none":
            return None
        heading, rows = long_file.heading(self._level), long_file.thinned(self._level)
        whole = "\n".join([heading, *(row.text for row in rows)])
        if not rows or plain_bytes <= min(byte_length(whole), self._cap):
            return None  # the numbers would cost more than the thinning saves
        if len(long_file.lines) <= DEFAULT_LINES and byte_length(whole) <= self._cap:
            return ToolResult(whole)
        page = fitting(rows, room - len(heading) - _FOOTER_BYTES)
        if not page:
            return None
        parts = [heading, *(row.text for row in page)]
        if len(page) < len(rows):
            next_line = page[-1].number + 1
            parts.append(f"[Go on with offset={next_line}.]")
            parts.append(long_file.outline(next_line, room - _FOOTER_BYTES))
        return ToolResult("\n".join(filter(None, parts)))

    def _paged(self, given: ReadParameters, file: _Opened, room: int) -> tuple[ToolResult, int]:
        """A page, and the number of the line after it."""
        first = given.offset or 1
        wanted = range(first, first + (given.limit or DEFAULT_LINES))
        max_bytes = room - _FOOTER_BYTES
        page = read_page(file.path, file.encoding, wanted, max_bytes, file.stop, file.unsaved)
        if not page.rows and first > 1:
            raise ToolError(f"{given.file_path} has only {counted(page.first - 1, 'line')}.")
        lines = range(first, first + len(page.rows))
        text = "\n".join(page.rows) or "(The file is empty.)"
        if not page.reached_end:
            size = human_size(file.size)
            text += f"\n[The file is {size}. Go on with offset={lines.stop}.]"
        if file.digest is None or page.has_clipped_lines:
            return ToolResult(text), lines.stop
        mark_seen = partial(self._seen.saw_lines, file.path, file.digest, lines, page.reached_end)
        return ToolResult(text, on_delivered=mark_seen), lines.stop


def _listing(folder: Path, workspace: Workspace) -> str:
    shown = [path for path in folder.iterdir() if not workspace.hidden_by(path)]
    names = sorted(path.name + ("/" if path.is_dir() else "") for path in shown)
    more = len(names) - _MAX_FOLDER_ENTRIES
    footer = [f"[{more} more. Narrow it with Glob.]"] if more > 0 else []
    return "\n".join(names[:_MAX_FOLDER_ENTRIES] + footer) or "(The folder is empty.)"
