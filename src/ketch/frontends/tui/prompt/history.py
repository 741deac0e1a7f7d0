"""Earlier prompts, and a draft that was left unsent."""

import asyncio
import hashlib
import os
from pathlib import Path

import msgspec

from ketch.config.paths import Paths, make_private_folder
from ketch.config.safewrite import replace_content, write_lock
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
        self._unsent = ""

    async def load(self) -> None:
        if self._is_stored:
            self.entries[:0] = await asyncio.to_thread(self._read)

    def add(self, text: str) -> None:
        self.entries = [*(entry for entry in self.entries if entry != text), text]
        self._steps_back = 0

    async def store(self, text: str) -> None:
        if self._is_stored and len(text) <= MAX_ENTRY_CHARACTERS:
            await asyncio.to_thread(self._append, text)

    def step(self, direction: int, current: str) -> str | None:
        """The entry that is one further back (1) or forward (-1), or None at either end."""
        if self._steps_back == 0:
            self._unsent = current
        if not 0 <= self._steps_back + direction <= len(self.entries):
            return None
        self._steps_back += direction
        return self.entries[-self._steps_back] if self._steps_back else self._unsent

    def keep_draft(self, text: str) -> bool:
        """It blocks, and is for the way out."""
        if self._is_stored:
            make_private_folder(self._draft_file.parent)
            with self._draft_file.open("a", encoding="utf-8", errors="replace") as file:
                file.write(f"\n{text}" if file.tell() else text)
        return self._is_stored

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
            texts += [line.text] if line.project == self._project else []
        return list(dict.fromkeys(reversed(texts)))[::-1]

    def _append(self, text: str) -> None:
        make_private_folder(self._file.parent)
        line = msgspec.json.encode(_Line(self._project, well_formed(text)))
        with write_lock(self._file):
            with open(self._file, "ab", opener=_private) as file:
                file.write(b"\n" + line)
                is_full = file.tell() > MAX_FILE_BYTES
            if is_full:
                replace_content(self._file, _end_of(self._file, MAX_FILE_BYTES // 2))


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _end_of(path: Path, size: int) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read()
