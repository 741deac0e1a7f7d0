"""A command's output, in flat memory: small output stays here, and the rest goes to a file."""

import asyncio
from pathlib import Path

from ketch.engine.excerpts import EXCERPT_BYTES, decode_output, excerpt, looks_binary
from ketch.engine.secrets import RedactedStream, Secrets
from ketch.engine.tools import RawOutput, Spill
from ketch.store.outputs import append_output
from ketch.text import human_size

_BATCH_BYTES = 1 << 20
_TAIL_BYTES = 16_000


class Capture:
    def __init__(self, path: Path, max_stored_bytes: int, secrets: Secrets) -> None:
        self.path = path
        self.size = 0
        self.tail = b""
        self._max_stored_bytes = max_stored_bytes
        self._stream = RedactedStream(secrets)
        self._accepted = 0
        self._unwritten = bytearray()
        self._store_error: OSError | None = None
        self._writing = asyncio.Lock()

    async def write(self, chunk: bytes) -> None:
        if self._accepted < self._max_stored_bytes:
            self._add(self._stream.feed(chunk))
        else:
            self.size += self._stream.skip(chunk, 2 * _TAIL_BYTES)
        if len(self._unwritten) >= _BATCH_BYTES:
            await self.flush()
        elif len(chunk) >= _TAIL_BYTES:
            await asyncio.sleep(0)  # or redacting a flood would hold up everything else

    def settle(self) -> None:
        """Take in what can be shown of the unfinished line that redaction is holding back."""
        self._add(self._stream.catch_up())

    def finish(self) -> None:
        """Take in all of it, as its writer has ended."""
        self._add(self._stream.finish())

    def _add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self.tail = (self.tail + chunk[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        kept = chunk[: self._max_stored_bytes - self._accepted]
        self._accepted += len(kept)
        self._unwritten += kept

    async def flush(self) -> None:
        async with self._writing:
            batch, self._unwritten = bytes(self._unwritten), bytearray()
            if not batch or self._store_error is not None:
                return
            try:
                await asyncio.to_thread(append_output, self.path, batch)
            except OSError as error:
                self._store_error = error  # the command goes on, and its result says so

    async def text(self, cap_bytes: int, since: int = 0, quick: bool = False) -> str:
        """The output from byte `since` on: whole if it fits the cap, and else an excerpt."""
        self.settle()
        if (whole := self._whole(cap_bytes, since)) is not None:
            return whole
        return await self._excerpt(cap_bytes, since, quick)

    async def output(
        self, command: str, exit_code: int | None, cap_bytes: int, since: int = 0
    ) -> tuple[str, RawOutput | None]:
        """Like `text`, with the mark for filters if they can have all of it."""
        self.settle()
        if (whole := self._whole(cap_bytes, since)) is not None:
            shown = whole.rstrip("\n")
            return shown, RawOutput(command, shown, exit_code)
        spill = Spill(self.path, since, self.size)
        is_text = not looks_binary(self.tail[since - self.size :])
        shown = await self._excerpt(cap_bytes, since, quick=False)
        is_stored = self._store_error is None and spill.end <= self._accepted
        return shown, RawOutput(command, shown, exit_code, spill) if is_text and is_stored else None

    def _whole(self, cap_bytes: int, since: int) -> str | None:
        wanted = self.size - since
        if wanted > len(self.tail):
            return None
        data = self.tail[len(self.tail) - wanted :]
        whole = decode_output(data)
        return whole if len(whole.encode()) <= cap_bytes and not looks_binary(data) else None

    async def _excerpt(self, cap_bytes: int, since: int, quick: bool) -> str:
        size, tail = self.size, self.tail[since - self.size :]
        await self.flush()
        if looks_binary(tail):
            return f"[Binary output, not shown. {self._whereabouts(size, 'find')}]"
        excerpt_bytes = min(EXCERPT_BYTES, cap_bytes * 3 // 4)
        if quick or since or self._store_error is not None:
            shown = "[...]\n" + decode_output(tail[-excerpt_bytes:]).rstrip("\n")
        else:
            shown = await asyncio.to_thread(excerpt, self.path, tail, excerpt_bytes)
        return f"{shown}\n[{self._whereabouts(size)}]"

    def _whereabouts(self, size: int, verb: str = "Read or Grep") -> str:
        total = f"Output is {human_size(size)}"
        if self._store_error is not None:
            return f"{total}, and could not be stored: {self._store_error.strerror}."
        part = f"the first {human_size(self._accepted)}" if self._accepted < size else "all"
        return f"{total}; {verb} {part} of it in {self.path}"
