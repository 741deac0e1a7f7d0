"""The NotebookEdit tool."""

import os
from functools import partial
from pathlib import Path
from typing import Any, Literal

import msgspec

from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult, prose
from ketch.errors import ToolError
from ketch.features.files import notebook, notebook_text, textfile
from ketch.features.files.changing import Change, Changes
from ketch.features.files.notebook import Cell, Notebook
from ketch.features.files.seen import SeenFiles, Sighting
from ketch.text import counted, did_you_mean

_FIRST_MINOR_WITH_IDS = 5


class NotebookEditParameters(Parameters, frozen=True):
    notebook_path: str
    cell_id: str | None = None
    new_source: str | None = None
    cell_type: Literal["code", "markdown", "raw"] | None = None
    edit_mode: Literal["replace", "insert", "delete"] = "replace"


class _Edited(msgspec.Struct, frozen=True):
    text: str
    confirmation: str
    old: Cell | None = None
    new: Cell | None = None
    new_name: str = ""


def tools(runtime: Runtime, seen: SeenFiles, changes: Changes) -> list[Tool[Any]]:
    editor = _Editor(runtime, seen, changes)
    return [
        Tool(
            name="NotebookEdit",
            description=prose(__file__, "notebook_edit.md"),
            parameters=NotebookEditParameters,
            run=editor.run,
            preview=editor.preview,
            access=editor.access,
        )
    ]


class _Editor:
    def __init__(self, runtime: Runtime, seen: SeenFiles, changes: Changes) -> None:
        self._workspace = runtime.workspace
        self._secrets = runtime.secrets
        self._seen = seen
        self._changes = changes

    def access(self, given: NotebookEditParameters) -> Access:
        if given.edit_mode != "insert" and not given.cell_id:
            raise ToolError(f"{given.edit_mode} needs cell_id, as Read shows it.")
        if given.edit_mode != "delete" and given.new_source is None:
            raise ToolError(f"{given.edit_mode} needs new_source.")
        path = self._workspace.resolve(given.notebook_path)
        return Access(self._workspace.shown(path), writes=[path])

    async def preview(self, given: NotebookEditParameters, call: Invocation) -> str:
        known = self._seen.cells(call.access.writes[0])
        return await self._changes.preview(partial(self._plan, given, known), call)

    async def run(self, given: NotebookEditParameters, call: Invocation) -> ToolResult:
        known = self._seen.cells(call.access.writes[0])
        return await self._changes.apply(partial(self._plan, given, known), call)

    def _plan(
        self,
        given: NotebookEditParameters,
        known: dict[str, str],
        path: Path,
        sighting: Sighting | None,
        unsaved: bytes | None,
    ) -> Change:
        name = given.notebook_path
        file = textfile.load(path, name, self._workspace, unsaved)
        book = notebook.parse(file.text, name)
        was_known = sighting == Sighting(textfile.digest(file.data), is_whole=True)
        position = _position(given, book, None if was_known else known)
        sources = "\n".join(cell.text for cell in book.cells)
        source = self._secrets.restore(given.new_source or "", sources)
        if given.edit_mode == "insert":
            edited = _insert(file.text, book, position + 1, given.cell_type or "code", source)
        elif given.edit_mode == "delete":
            edited = _delete(file.text, book, position)
        else:
            edited = _replace(file.text, book, position, given.cell_type, source)
        before, after = _for_diff(edited.old), _for_diff(edited.new)
        data = file.encode(edited.text, name)
        if _shifts(given, book):
            # Nothing counts as seen, or a later call of this reply could hit the wrong cell.
            confirmation = f"{edited.confirmation} Later cells' ids have shifted."
            return Change(data, before, after, confirmation, is_known=False)
        cells = {edited.new_name: edited.new.digest} if edited.new else {}
        return Change(data, before, after, edited.confirmation, was_known, cells)


def _position(given: NotebookEditParameters, book: Notebook, known: dict[str, str] | None) -> int:
    """Of the named cell, which must be as the model saw it. Before the first, if none is named."""
    name, names = given.cell_id, book.names()
    if not name:
        return -1
    if name not in names:
        hint = did_you_mean(name, names) or " Read it for the ids."
        raise ToolError(f"{given.notebook_path} has no cell {name}.{hint}")
    position = names.index(name)
    cell = book.cells[position]
    is_safe_anchor = given.edit_mode == "insert" and cell.id == name
    if known is None or is_safe_anchor or known.get(name) == cell.digest:
        return position
    problem = "has changed or moved since you read it" if name in known else "is unread"
    raise ToolError(f"Cell {name} {problem}. Read it first (offset={position + 1}, limit=1).")


def _shifts(given: NotebookEditParameters, book: Notebook) -> bool:
    has_ids = book.nbformat_minor >= _FIRST_MINOR_WITH_IDS
    are_all_own = has_ids and book.names() == [cell.id for cell in book.cells]
    return given.edit_mode != "replace" and not are_all_own


def _insert(text: str, book: Notebook, position: int, kind: str, source: str) -> _Edited:
    has_ids = book.nbformat_minor >= _FIRST_MINOR_WITH_IDS
    cell = Cell(kind, source, os.urandom(4).hex() if has_ids else None)
    name = Notebook([*book.cells[:position], cell, *book.cells[position:]]).names()[position]
    text = notebook_text.inserted(text, position, cell.id, kind, source)
    return _Edited(text, f"Inserted {kind} cell {name}.", new=cell, new_name=name)


def _delete(text: str, book: Notebook, position: int) -> _Edited:
    confirmation = f"Deleted cell {book.names()[position]}."
    return _Edited(notebook_text.deleted(text, position), confirmation, book.cells[position])


def _replace(text: str, book: Notebook, position: int, kind: str | None, source: str) -> _Edited:
    old, name = book.cells[position], book.names()[position]
    kind = kind or old.cell_type
    if (kind, source) == (old.cell_type, old.text):
        raise ToolError(f"Cell {name} is already so, and nothing would change.")
    if kind == "code" and old.attachments:
        raise ToolError(f"Cell {name} has attachments, which code cannot hold. Insert a new cell.")
    text = notebook_text.replaced(text, position, old, kind, source)
    remark = ", and cleared its outputs" if old.outputs else ""
    return _Edited(text, f"Replaced cell {name}{remark}.", old, Cell(kind, source), name)


def _for_diff(cell: Cell | None) -> str:
    """People judge a change by the cell's source, and not by its JSON."""
    if cell is None:
        return ""
    outputs = f"[{counted(len(cell.outputs), 'output')}]\n" if cell.outputs else ""
    source = cell.text.removesuffix("\n")
    return f"[{cell.cell_type} cell]\n{source}\n{outputs}"
