"""Where a server's noise goes: the end of it, in a file."""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path

from ketch.config.paths import make_private_folder
from ketch.config.safewrite import replace_content
from ketch.engine.secrets import Secrets
from ketch.errors import StorageError
from ketch.shielding import within
from ketch.text import one_line, printable

log = logging.getLogger(__name__)
MAX_BYTES = 256_000
_SAVE_EVERY_SECONDS = 1
_LAST_LINES = 30


class ServerLog:
    def __init__(self, path: Path | None, secrets: Secrets) -> None:
        self.path = path
        self._secrets = secrets
        self._tail = bytearray()
        self._is_saved = True
        self._closing = asyncio.Event()
        self._saving: asyncio.Task[None] | None = None

    def write(self, data: bytes) -> None:
        self._tail += data
        if len(self._tail) > MAX_BYTES:
            # At a line's end, since half of a secret would not be recognised.
            cut = self._tail.find(b"\n", -MAX_BYTES) + 1
            del self._tail[: cut or len(self._tail)]
        self._is_saved = False
        if self.path is not None and (self._saving is None or self._saving.done()):
            self._saving = asyncio.create_task(self._keep_saved(self.path))

    def note(self, text: str) -> None:
        self.write(f"[ketch] {text}\n".encode("utf-8", "replace"))

    def last_words(self) -> str:
        """The line that best explains why the latest run of the server ended."""
        text = self._tail.rpartition(b"[ketch] Starting.\n")[2].decode("utf-8", "replace")
        lines = [line for line in text.splitlines()[-_LAST_LINES:] if line.strip()]
        own = [line for line in lines if not line.startswith("[ketch] ")]
        errors = [line for line in own if "error" in line.lower() and not line[0].isspace()]
        return one_line(self._secrets.redact(printable((errors or own or [""])[-1])), 200)

    async def close(self) -> None:
        self._closing.set()
        if self._saving is not None:
            await self._saving

    async def _keep_saved(self, path: Path) -> None:
        while not self._is_saved:
            self._is_saved = True
            await asyncio.to_thread(self._save, path, bytes(self._tail))
            with suppress(TimeoutError):
                await within(self._closing.wait(), _SAVE_EVERY_SECONDS)

    def _save(self, path: Path, data: bytes) -> None:
        text = self._secrets.redact(printable(data.decode("utf-8", "replace")))
        try:
            make_private_folder(path.parent)
            replace_content(path, text.encode(), 0o600)
        except (OSError, StorageError) as error:
            log.warning("Could not write %s: %s", path, error)
