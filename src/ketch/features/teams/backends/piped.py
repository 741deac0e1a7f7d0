"""A worker in a child process, which ends with its lead."""

import asyncio
import os
import signal
from collections.abc import AsyncGenerator
from contextlib import suppress
from tempfile import TemporaryFile

from ketch.engine import processes
from ketch.engine.events import Command
from ketch.engine.processes import signal_group
from ketch.engine.workers import Ended, Report, WorkerSpec
from ketch.errors import KetchError
from ketch.features.teams.backends import lanes
from ketch.text import one_line

GRACE_SECONDS = 5


class PipedWorker:
    def __init__(self, spec: WorkerSpec) -> None:
        self._spec = spec
        self._process: asyncio.subprocess.Process | None = None
        self._unsent = [lanes.line_of(spec)]

    async def reports(self) -> AsyncGenerator[Report]:
        with TemporaryFile() as errors:
            process = self._process = await processes.start(
                *lanes.WORKER_COMMAND,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=errors,
                env=os.environ | self._spec.environ,
                limit=lanes.MAX_LINE_BYTES,
            )
            assert process.stdout is not None
            try:
                self._flush()
                async for report in lanes.reports_from(process.stdout):
                    yield report
                    if isinstance(report, Ended):
                        return
            finally:
                await self._end(process)
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - 1000))
            complaint = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise KetchError(f"{_ending(process.returncode or 0)} {one_line(complaint)}".strip())

    def send(self, command: Command) -> None:
        self._unsent.append(lanes.line_of(command))
        self._flush()

    def kill(self) -> None:
        if self._process is not None and self._process.returncode is None:
            signal_group(self._process.pid, signal.SIGKILL)

    def _flush(self) -> None:
        stdin = self._process.stdin if self._process else None
        if stdin is not None and not stdin.is_closing():
            stdin.write(b"".join(self._unsent))
            self._unsent.clear()

    async def _end(self, process: asyncio.subprocess.Process) -> None:
        """The end of its input tells it to stop."""
        assert process.stdin is not None and process.stdout is not None
        process.stdin.close()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(GRACE_SECONDS):
                    await process.stdout.read()
                    await process.wait()
        finally:
            self.kill()
            await process.wait()


def _ending(code: int) -> str:
    if code < 0:
        return f"its process was killed ({signal.strsignal(-code)})"
    return f"its process ended with exit code {code}."
