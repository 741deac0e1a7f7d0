"""The Write and Edit tools."""

import asyncio
import os
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ketch.config.safewrite import replace_content, write_lock
from ketch.engine import lines
from ketch.engine.runtime import Runtime
from ketch.engine.secrets import Secrets
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult, prose
from ketch.engine.workspace import Workspace
from ketch.errors import ToolError
from ketch.features.files import textfile
from ketch.features.files.seen import SeenFiles, Sighting, require_seen
from ketch.text import counted

if TYPE_CHECKING:
    from ketch.features.files.buffers import Buffers


class WriteParameters(Parameters, frozen=True):
    file_path: str
    content: str


class EditParameters(Parameters, frozen=True):
    file_path: str
    old_string: str
    new_string: str
    replace_all: bool = False


class Change(msgspec.Struct, frozen=True):
    """A file's next content, worked out but not yet written."""

    data: bytes
    before: str
    after: str
    confirmation: str
    # Whether the model knows the whole of the new content.
    is_known: bool = True
    # The notebook cells that it wrote, as SeenFiles keeps them.
    cells: dict[str, str] = {}


# Takes the file, what the model has seen of it, and an editor's unsaved content.
Planner = Callable[[Path, Sighting | None, bytes | None], Change]


class Changes:
    def __init__(
        self, runtime: Runtime, seen: SeenFiles, buffers: Callable[[], "Buffers | None"]
    ) -> None:
        self._buffers = buffers
        self._workspace = runtime.workspace
        self._secrets = runtime.secrets
        self._seen = seen

    def write_tool(self) -> Tool[WriteParameters]:
        return Tool(
            name="Write",
            description=prose(__file__, "write.md"),
            lean_description="Create a new file.",
            parameters=WriteParameters,
            run=self._apply,
            preview=self._preview,
            access=self._access,
            listed=True,
        )

    def edit_tool(self) -> Tool[EditParameters]:
        return Tool(
            name="Edit",
            description=prose(__file__, "edit.md"),
            lean_description="In a file, replace the exact text old_string with new_string.",
            parameters=EditParameters,
            run=self._apply,
            preview=self._preview,
            access=self._access,
            listed=True,
        )

    def _access(self, given: WriteParameters | EditParameters) -> Access:
        if not given.file_path or given.file_path.endswith("/"):
            raise ToolError("file_path must name a file.")
        path = self._workspace.resolve(given.file_path)
        return Access(self._workspace.shown(path), writes=[path])

    def _planner(self, given: WriteParameters | EditParameters) -> Planner:
        if isinstance(given, WriteParameters):
            return partial(_plan_write, given, self._secrets, self._workspace)
        return partial(_plan_edit, given, self._secrets, self._workspace)

    async def _preview(self, given: WriteParameters | EditParameters, call: Invocation) -> str:
        return await self.preview(self._planner(given), call)

    async def preview(self, plan: Planner, call: Invocation) -> str:
        path = call.access.writes[0]
        buffers = self._buffers()
        unsaved = await buffers.unsaved(path) if buffers else None
        change = await asyncio.to_thread(plan, path, self._seen.known(path), unsaved)
        return await self._diff(call, change)

    async def _diff(self, call: Invocation, change: Change) -> str:
        def diff() -> str:
            from ketch.engine import diffs

            # Before the diff, whose context may leave out the line that marks a private key.
            before, after = map(self._secrets.redact, (change.before, change.after))
            return diffs.unified(call.access.summary, before, after)

        return await asyncio.to_thread(diff)

    async def _apply(self, given: WriteParameters | EditParameters, call: Invocation) -> ToolResult:
        return await self.apply(self._planner(given), call)

    async def apply(self, plan: Planner, call: Invocation) -> ToolResult:
        path, name = call.access.writes[0], call.access.summary
        cancelled = threading.Event()
        carry_out = partial(_carry_out, plan, path, self._seen.known(path), cancelled)
        try:
            if buffers := self._buffers():
                change = await buffers.change(path, carry_out)
            else:
                change = await asyncio.to_thread(carry_out)
        except OSError as error:
            raise ToolError(f"Cannot write {name}: {error.strerror}. It is unchanged.") from error
        finally:
            cancelled.set()
        if change.is_known:
            await self._seen.wrote(path, textfile.digest(change.data))
        if change.cells:
            await self._seen.wrote_cells(path, change.cells)
        return ToolResult(change.confirmation, diff=await self._diff(call, change))


def _carry_out(
    plan: Planner, path: Path, sighting: Sighting | None, cancelled: threading.Event
) -> Change:
    if not os.path.lexists(path.parent):
        plan(path, sighting, None)  # a call that will be refused creates no folders
        path.parent.mkdir(parents=True, exist_ok=True)
    with write_lock(path):
        change = plan(path, sighting, None)
        if not cancelled.is_set():
            replace_content(path, change.data)
        return change


def _plan_write(
    given: WriteParameters,
    secrets: Secrets,
    workspace: Workspace,
    path: Path,
    sighting: Sighting | None,
    unsaved: bytes | None,
) -> Change:
    name, content = given.file_path, given.content
    size = counted(len(lines.split(content)), "line")
    if unsaved is None and not os.path.lexists(path):
        content = secrets.restore(content, "")
        return Change(content.encode(), "", content, f"Created {name} ({size}).")
    file = textfile.load(path, name, workspace, unsaved)
    content = secrets.restore(content, file.text)
    if file.text:
        _require_no_unseen_cells(path, file, sighting, name)
        require_seen(sighting, textfile.digest(file.data), name)
        content = _in_style_of(file.text, content.removeprefix("\ufeff"))
    return Change(file.encode(content, name), file.text, content, f"Wrote {name} ({size}).")


def _require_no_unseen_cells(
    path: Path, file: textfile.TextFile, sighting: Sighting | None, name: str
) -> None:
    """The usual advice, to read the file first, would not help with a valid notebook."""
    if not textfile.is_notebook(path) or sighting == Sighting(
        textfile.digest(file.data), is_whole=True
    ):
        return
    from ketch.features.files import notebook

    try:
        notebook.parse(file.text, name)
    except ToolError:
        return  # Read gives such a file as its exact text
    raise ToolError(
        f"Read shows only part of a notebook, so Write would lose the rest of {name}. "
        "Use NotebookEdit."
    )


def _in_style_of(old: str, new: str) -> str:
    had_final_newline, has_final_newline = old.endswith(("\n", "\r")), new.endswith(("\n", "\r"))
    if new and had_final_newline and not has_final_newline:
        new += "\n"
    elif has_final_newline and not had_final_newline:
        new = new.removesuffix("\n").removesuffix("\r")
    return lines.with_endings_of(old, new, lines.usual_ending(old))


def _plan_edit(
    given: EditParameters,
    secrets: Secrets,
    workspace: Workspace,
    path: Path,
    sighting: Sighting | None,
    unsaved: bytes | None,
) -> Change:
    from ketch.features.files.matching import apply_edit

    name = given.file_path
    if not given.old_string:
        if unsaved or (os.path.lexists(path) and path.stat().st_size):
            raise ToolError("old_string is empty. Give the text to replace, copied from the file.")
        creation = WriteParameters(name, given.new_string)
        return _plan_write(creation, secrets, workspace, path, sighting, unsaved)
    if given.old_string == given.new_string:
        raise ToolError("old_string and new_string are the same, so nothing would change.")
    file = textfile.load(path, name, workspace, unsaved)
    secrets.notice_private_keys(file.text)  # a failed match quotes the nearest lines
    old, new = (secrets.restore(text, file.text) for text in (given.old_string, given.new_string))
    edited = apply_edit(file.text, old, new, given.replace_all)
    if edited.text == file.text:
        raise ToolError("Nothing changed: Edit keeps line endings, and the rest is already so.")
    place = f"at line {edited.line}" if edited.count == 1 else f"in {edited.count} places"
    remark = " (matched apart from whitespace or quotes)" if edited.was_loose else ""
    was_known = sighting == Sighting(textfile.digest(file.data), is_whole=True)
    data = file.encode(edited.text, name)
    return Change(data, file.text, edited.text, f"Edited {name} {place}{remark}.", was_known)
