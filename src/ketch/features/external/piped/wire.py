"""A program's process, and the JSON lines to and from it."""

import asyncio
import json
import os
import signal
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, Any

from ketch.engine import processes
from ketch.features.external.piped.kin import Kin
from ketch.features.external.program import ProgramError, Setup
from ketch.text import human_size, one_line, printable, well_formed

Json = dict[str, Any]
MAX_LINE_BYTES = 64_000_000
# A wrapper may print a banner first.
MAX_STRAY_LINES = 100
LOOK_SECONDS = 0.25
_EXIT_SECONDS = 2
_QUOTED_BYTES = 600


class Wire:
    def __init__(self, name: str, process: asyncio.subprocess.Process, errors: IO[bytes]) -> None:
        self._name = name
        self._process = process
        self._errors = errors
        self.kin = Kin(process.pid)
        self._stray_lines = 0
        self._last_stray = ""

    @classmethod
    async def open(
        cls, name: str, arguments: list[str], environ: dict[str, str], setup: Setup
    ) -> "Wire":
        errors = TemporaryFile()  # noqa: SIM115
        pipe = asyncio.subprocess.PIPE
        try:
            process = await processes.start(
                *arguments,
                stdin=pipe,
                stdout=pipe,
                stderr=errors,
                cwd=setup.folder,
                env=environ,
                limit=MAX_LINE_BYTES,
            )
        except BaseException as error:
            errors.close()
            if isinstance(error, FileNotFoundError) and error.filename == arguments[0]:
                advice = "Install it, or give its path as `command` in the agent's file."
                raise ProgramError(f"{arguments[0]} was not found. {advice}") from error
            if isinstance(error, OSError | ValueError):
                raise ProgramError(f"{arguments[0]} cannot be started: {error}.") from error
            raise
        return cls(name, process, errors)

    @property
    def has_ended(self) -> bool:
        return self._process.returncode is not None

    def send(self, message: Json) -> None:
        """If it has ended, `receive` says so."""
        stdin = self._process.stdin
        if stdin is not None and not stdin.is_closing():
            stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        """None if a moment has passed without a message."""
        assert self._process.stdout is not None
        await asyncio.sleep(0)  # or a flood of lines would starve the session
        try:
            async with asyncio.timeout(LOOK_SECONDS):
                line = await self._process.stdout.readline()
        except TimeoutError:
            if not self.has_ended:
                return None
            line = b""  # a child of its holds the pipe open
        except ValueError as error:
            size = human_size(MAX_LINE_BYTES)
            raise ProgramError(f"{self._name} sent a line of over {size}.") from error
        if not line:
            await self._exit_within(_EXIT_SECONDS)
            code = self._process.returncode
            raise self.failure(_ending(code) if code is not None else "closed its output")
        return self._parsed(line)

    def failure(self, what: str) -> ProgramError:
        """With the last that it printed."""
        descriptor = self._errors.fileno()
        start = max(0, os.fstat(descriptor).st_size - _QUOTED_BYTES)
        errors = os.pread(descriptor, _QUOTED_BYTES, start).decode(errors="replace")
        said = one_line(printable(f"{self._last_stray} {errors}"), 2 * _QUOTED_BYTES)
        return ProgramError(f"{self._name} {what}" + (f". It printed: {said}" if said else "."))

    async def close(self, is_patient: bool) -> None:
        process = self._process
        try:
            if not self.has_ended:
                await self.kin.look()
            if process.stdin is not None:
                process.stdin.close()
            await self._exit_within(_EXIT_SECONDS if is_patient else 0)
            processes.signal_group(process.pid, signal.SIGTERM)
            await self._exit_within(_EXIT_SECONDS)
        finally:
            self._errors.close()
            await self.kin.kill()
        await self._exit_within(_EXIT_SECONDS)
        process._transport.close()  # type: ignore[attr-defined]  # an orphan may hold the pipes
        await asyncio.sleep(0)

    async def _exit_within(self, seconds: float) -> None:
        """`wait` alone would also wait for whoever has inherited its pipes."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not self.has_ended:  # noqa: ASYNC110
                    await asyncio.sleep(0.02)

    def _parsed(self, line: bytes) -> Json | None:
        text = line.decode(errors="replace").strip()
        with suppress(ValueError, RecursionError):  # it is counted below
            message = json.loads(text)
            if "\\ud" in text.lower():  # half of a pair could be neither stored nor shown
                message = json.loads(well_formed(json.dumps(message, ensure_ascii=False)))
            if isinstance(message, dict):
                self._stray_lines, self._last_stray = 0, ""
                return message
        self._stray_lines += 1
        self._last_stray = text[:_QUOTED_BYTES] or self._last_stray
        if self._stray_lines > MAX_STRAY_LINES:
            raise self.failure("does not speak JSON lines. Check the agent's `command`")
        return None


def _ending(code: int) -> str:
    return f"was killed by signal {-code}" if code < 0 else f"ended with exit code {code}"
