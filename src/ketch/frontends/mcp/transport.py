"""Lines for the library's stdio transport.

Its own files are read in a thread that no signal can stop, with no limit on a line, and it leaves
a line that is not JSON unanswered.
"""

import asyncio
import json
from collections.abc import AsyncIterator

from mcp_types import INVALID_REQUEST, PARSE_ERROR

from ketch.engine.processes import wait_at_most

_LAST_ANSWERS_SECONDS = 2
_TOO_LONG = "A line is over 16 MB. Put long text in a file, and name that."


class Lines:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        # Requests but calls. The library drops them as the input ends, as it does after `echo`.
        self._unanswered: set[str | int] = set()
        self._all_answered = asyncio.Event()

    async def __aiter__(self) -> AsyncIterator[str]:
        while line := await self._next():
            text = line.decode("utf-8-sig", errors="replace").strip()
            if text and self._admit(text):
                yield text
        if self._unanswered:
            await wait_at_most(self._all_answered, _LAST_ANSWERS_SECONDS)

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())
        if self._unanswered and "method" not in (sent := json.loads(text)):
            self._unanswered.discard(sent.get("id"))
            if not self._unanswered:
                self._all_answered.set()

    async def flush(self) -> None:
        await self._writer.drain()

    async def _next(self) -> bytes:
        """Empty at the end."""
        is_too_long = False
        while True:
            try:
                line = await self._reader.readuntil(b"\n")
            except asyncio.IncompleteReadError as error:
                return b"" if is_too_long else error.partial
            except asyncio.LimitOverrunError as error:
                is_too_long = True
                await self._reader.readexactly(error.consumed)
                continue
            if not is_too_long:
                return line
            self._refuse(INVALID_REQUEST, _TOO_LONG)
            is_too_long = False

    def _admit(self, text: str) -> bool:
        try:
            message = json.loads(text)
        except (ValueError, RecursionError) as error:
            self._refuse(PARSE_ERROR, f"A line is not JSON: {error}.")
            return False
        if not isinstance(message, dict):
            self._refuse(INVALID_REQUEST, "Each line must be one JSON-RPC object.")
            return False
        is_quick = message.get("method") not in (None, "tools/call")
        if is_quick and isinstance(message.get("id"), str | int):
            self._unanswered.add(message["id"])
            self._all_answered.clear()
        return True

    def _refuse(self, code: int, message: str) -> None:
        reply = {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": message}}
        self._writer.write(json.dumps(reply).encode() + b"\n")
