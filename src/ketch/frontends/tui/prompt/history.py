"""Earlier prompts, and a draft that was left unsent."""

import asyncio
import hashlib
import os
from pathlib import Path

import msgspec

from ketch.config.paths import Paths, make_private_folder
from ketch.config.safewrite import replace_content, write_lock
from ketch.errors import KetchError
from ketch.text import well_formed

MAX_FILE_BYTES = 4_000_000
MAX_ENTRY_CHARACTERS = 300_000


class _Line(msgspec.Struct):
    project: str
    text: str


class History:
    def __init__(self, paths: Paths, is_stored: bool) -> None:
        self._project = well_formed(str(paths.project))
        self._file = paths.state / "history.jsonl"
        name = hashlib.sha256(bytes(paths.project)).hexdigest()[:16]
        self._draft_file = paths.state / "drafts" / f"{name}.txt"
        self._is_stored = is_stored
        # Oldest first.
        self.entries: list[str] = []
        self._steps_back = 0
        # What stood in the prompt at each step, so that moving on loses no edit.
        self._edits: dict[int, str] = {}

    async def load(self) -> None:
        if self._is_stored:
            self.entries[:0] = await asyncio.to_thread(self._read)

    def add(self, text: str) -> None:
        self.entries = [*(entry for entry in self.entries if entry != text), text]
        self.rewind()

    def rewind(self) -> None:
        self._edits.clear()
        self._steps_back = 0

    async def store(self, text: str) -> None:
        if self._is_stored and len(text) <= MAX_ENTRY_CHARACTERS and not may_hold_key(text):
            await asyncio.to_thread(self._append, text)

    def step(self, direction: int, current: str) -> str | None:
        """The entry that is one further back (1) or forward (-1), or None at either end."""
        if not 0 <= self._steps_back + direction <= len(self.entries):
            return None
        self._edits[self._steps_back] = current
        self._steps_back += direction
        if self._steps_back in self._edits:
            return self._edits[self._steps_back]
        return self.entries[-self._steps_back]

    def is_recalled(self, text: str) -> bool:
        return self._steps_back > 0 and self.entries[-self._steps_back] == text

    def keep_draft(self, text: str) -> list[str]:
        """For the way out, so it blocks. Returns what to tell the person."""
        if not self._is_stored or may_hold_key(text):
            return ["Your unsent text:", text]
        try:
            make_private_folder(self._draft_file.parent)
            with self._draft_file.open("a", encoding="utf-8", errors="replace") as file:
                file.write(f"\n{text}" if file.tell() else text)
        except (KetchError, OSError) as error:
            return [f"Your unsent text could not be kept ({error}):", text]
        return ["Your unsent text will be in the prompt next time."]

    def take_draft(self) -> str:
        """It blocks."""
        if not self._is_stored or not self._draft_file.is_file():
            return ""
        text = self._draft_file.read_text(encoding="utf-8", errors="replace")
        self._draft_file.unlink(missing_ok=True)
        return text

    def _read(self) -> list[str]:
        texts = []
        for raw in _end_of(self._file, MAX_FILE_BYTES).splitlines():
            try:
                line = msgspec.json.decode(raw, type=_Line)
            except (msgspec.DecodeError, UnicodeError):
                continue  # cut by a crash, or by the limit
            if line.project == self._project:
                texts.append(line.text)
        latest_first = dict.fromkeys(reversed(texts))
        return list(reversed(latest_first))

    def _append(self, text: str) -> None:
        make_private_folder(self._file.parent)
        line = msgspec.json.encode(_Line(self._project, well_formed(text)))
        with write_lock(self._file):
            with open(self._file, "ab", opener=_private) as file:
                file.write(b"\n" + line)
                is_full = file.tell() > MAX_FILE_BYTES
            if is_full:
                replace_content(self._file, _end_of(self._file, MAX_FILE_BYTES // 2))


def may_hold_key(text: str) -> bool:
    """As `/config providers.openai.apiKey ...` does."""
    return text.startswith("/") and "apikey" in text[:200].lower()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _end_of(path: Path, size: int) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read()
