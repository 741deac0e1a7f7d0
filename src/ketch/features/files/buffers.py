"""Keep a file and an editor's buffer in step while a tool changes them."""

import asyncio
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from ketch.config.encoding import Encoding, detect
from ketch.config.safewrite import replace_content, write_lock
from ketch.engine import consulting, diffs, lines
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Invocation
from ketch.engine.workspace import Editor
from ketch.errors import ToolError
from ketch.features.files.textfile import TextFile

T = TypeVar("T")
_MAX_BYTES = 10_000_000
_TRIES = 3
_CHANGING_TOOLS = ("Write", "Edit", "NotebookEdit")
_SIGNS_OF_MISREADING = ("\ufffd", "\0")
_USE_BUFFER, _USE_DISK = "The editor's buffer", "The file on disk"


class Buffer(msgspec.Struct, frozen=True):
    saved: TextFile
    # As the editor gave it.
    text: str
    # With the file's line endings.
    fitted: str
    # It has something that the disk has never had.
    is_unsaved: bool

    def data_for_reading(self) -> bytes:
        try:
            return self.saved.encoding.encode(self.fitted)
        except UnicodeEncodeError:
            return self.fitted.encode("utf-8", "replace")


class Buffers:
    def __init__(self, runtime: Runtime, editor: Editor) -> None:
        self._editor = editor
        self._runtime = runtime
        self._workspace = runtime.workspace
        self._warn = runtime.warn
        # The hash of each buffer as it last was on disk. An editor takes a moment to reload, and
        # the text that it has until then must not pass for the person's typing.
        self._last_saved: dict[Path, int] = {}
        # The hash of the file that each buffer is known to have come from.
        self._origins: dict[Path, int] = {}
        self._one_question = asyncio.Lock()

    async def unsaved(self, path: Path) -> bytes | None:
        """What the file would hold if the person saved it, when that is something new."""
        buffer = await self._look(path)
        return buffer.data_for_reading() if buffer and buffer.is_unsaved else None

    async def save_before(self, call: Invocation) -> None:
        """Before the checkpoint, so that an undo keeps what the person typed."""
        if call.tool.name not in _CHANGING_TOOLS or call.tool.preview is None:
            return
        path, name = call.access.writes[0], call.access.summary
        try:
            buffer = await self._look(path)
            if buffer is not None and buffer.is_unsaved:
                await call.tool.preview(call.arguments, call)  # a call that fails saves nothing
                await self._save(path, buffer)
        except OSError as error:
            raise ToolError(f"Cannot write {name}: {error.strerror}. It is unchanged.") from error

    async def _look(self, path: Path) -> Buffer | None:
        """The person decides about a buffer that may lack a change to its file."""
        while (buffer := await self._compare(path)) and buffer.is_unsaved:
            async with self._one_question:
                if not await self._may_be_behind(path, buffer):
                    self._origins[path] = _mark(buffer.saved.text)
                    break
                if self._last_saved.get(path) != _mark(buffer.text):  # or it was asked meanwhile
                    await self._ask_which_counts(path, buffer)
        return buffer

    async def _may_be_behind(self, path: Path, buffer: Buffer) -> bool:
        if not buffer.saved.data:
            return False
        if path in self._origins:
            return self._origins[path] != _mark(buffer.saved.text)
        return (await asyncio.to_thread(path.stat)).st_ctime > self._editor.opened_at

    async def _ask_which_counts(self, path: Path, buffer: Buffer) -> None:
        name, choice = self._workspace.shown(path), None
        if consulting.is_attended(self._runtime):
            question = f"{name} has changed on disk, and its buffer differs. Which one counts?"
            diff = await asyncio.to_thread(diffs.unified, name, buffer.saved.text, buffer.fitted)
            shown = await asyncio.to_thread(self._runtime.secrets.redact, diff)
            choices = [_USE_DISK, _USE_BUFFER]
            choice = await consulting.choose(self._runtime, question, choices, shown, "diff")
        if choice == _USE_BUFFER:
            self._origins[path] = _mark(buffer.saved.text)
        elif choice == _USE_DISK:
            self._last_saved[path] = _mark(buffer.text)
        else:
            raise ToolError(
                f"{name} has changed on disk, and differs in the editor. Ask the user to save or "
                "reload it."
            )

    async def _compare(self, path: Path) -> Buffer | None:
        """None if the editor has no text for the file that could be used."""
        saved = await asyncio.to_thread(_saved, path)
        text = await self._editor.read(path) if saved else None
        if saved is None or text is None:
            return None
        if any(sign in text and sign not in saved.text for sign in _SIGNS_OF_MISREADING):
            return None  # it took the file for UTF-8
        fitted = await asyncio.to_thread(_fitted, text, saved.text)
        if fitted == saved.text:
            self._note_in_step(path, text)
        return Buffer(saved, text, fitted, self._last_saved.get(path) != _mark(text))

    async def _save(self, path: Path, buffer: Buffer) -> None:
        data = buffer.saved.encode(buffer.fitted, self._workspace.shown(path))
        await asyncio.to_thread(_write, path, data)
        self._note_in_step(path, buffer.text)

    def _note_in_step(self, path: Path, text: str) -> None:
        self._last_saved[path] = self._origins[path] = _mark(text)

    async def change(self, path: Path, carry_out: Callable[[], T]) -> T:
        """Save the buffer, change the file, and give the editor the result."""
        buffer = await self._look(path)
        if buffer is not None and buffer.is_unsaved:
            await self._save(path, buffer)
        for _ in range(_TRIES):
            outcome = await asyncio.to_thread(carry_out)
            buffer = await self._compare(path) if buffer else None
            if buffer is None:
                return outcome
            if not buffer.is_unsaved:
                await self._hand_back(path, buffer)
                return outcome
            await self._save(path, buffer)  # the person has typed meanwhile, so start from that
        name = self._workspace.shown(path)
        raise ToolError(f"The user is typing in {name}, so it was not changed. Try again later.")

    async def _hand_back(self, path: Path, buffer: Buffer) -> None:
        saved = buffer.saved
        if buffer.fitted == saved.text:
            return
        text = _plain(saved.text).replace("\n", lines.usual_ending(buffer.text))
        if await self._editor.write(path, text):
            self._note_in_step(path, text)
            await asyncio.to_thread(_restore_bytes, path, saved)
        else:
            name = self._workspace.shown(path)
            self._warn(f"{name} has changed on disk. Reload it in the editor.")


def _saved(path: Path) -> TextFile | None:
    """None for what is no editor's text. A file that is not there may yet have a buffer."""
    if not os.path.lexists(path):
        return TextFile(b"", Encoding(), "")
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        return None
    data = path.read_bytes()
    encoding = detect(data)
    return TextFile(data, encoding, encoding.decode_for_reading(data)) if encoding else None


def _plain(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def _mark(text: str) -> int:
    return hash(_plain(text).removesuffix("\n"))


def _fitted(text: str, saved: str) -> str:
    """Editors differ in whether they give a file's BOM, line endings and last newline."""
    text = _plain(text)
    if text and saved.endswith(("\n", "\r")) and not text.endswith("\n"):
        text += "\n"
    if text == _plain(saved):
        return saved
    return lines.with_endings_of(saved, text, lines.usual_ending(saved))


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_lock(path):
        replace_content(path, data)


def _restore_bytes(path: Path, wanted: TextFile) -> None:
    """An editor may save what it is given as UTF-8, or with other line endings."""
    now = _saved(path)
    if now is not None and now.data != wanted.data and _mark(now.text) == _mark(wanted.text):
        _write(path, wanted.data)
