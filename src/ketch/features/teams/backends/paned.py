"""A worker in a terminal pane. It listens on a socket, so that a later lead can find it again."""

import asyncio
import os
import signal
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from ketch.config.paths import make_private_folder
from ketch.engine.events import Command
from ketch.engine.workers import Ended, Heartbeat, Report, WorkerSpec
from ketch.errors import KetchError
from ketch.features.teams.backends import lanes

# Given a title and a command.
PaneOpener = Callable[[str, Sequence[str]], Awaitable[None]]
_KNOCK_SECONDS = 0.03


def socket_of(folder: Path, session_id: str) -> Path:
    return folder / f"{session_id[:16]}.sock"


class PanedWorker:
    def __init__(self, spec: WorkerSpec, folder: Path, open_pane: PaneOpener) -> None:
        self._socket = socket_of(folder, spec.session_id)
        self._title = spec.address
        self._open_pane = open_pane
        self._writer: asyncio.StreamWriter | None = None
        self._pid = 0
        # A pane has its terminal's environment, and keys must not be on a command line.
        self._unsent = [lanes.line_of(msgspec.structs.replace(spec, inherited=dict(os.environ)))]

    async def reports(self) -> AsyncGenerator[Report]:
        reader = await self._connect()
        if reader is None:
            await asyncio.to_thread(make_private_folder, self._socket.parent)
            try:
                await self._open_pane(self._title, [*lanes.WORKER_COMMAND, str(self._socket)])
            except KetchError as error:
                yield Ended.unstarted(str(error))
                return
        while reader is None:  # whoever follows the reports keeps the time limit
            await asyncio.sleep(_KNOCK_SECONDS)
            reader = await self._connect()
        assert self._writer is not None
        try:
            self._flush()
            async for report in lanes.reports_from(reader):
                self._pid = report.pid if isinstance(report, Heartbeat) else self._pid
                yield report
                if isinstance(report, Ended):
                    return
        finally:
            self._writer.close()
        self._pid = 0
        raise KetchError("its process was killed, or its pane closed")

    def send(self, command: Command) -> None:
        self._unsent.append(lanes.line_of(command))
        self._flush()

    def kill(self) -> None:
        if self._pid:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)

    async def _connect(self) -> asyncio.StreamReader | None:
        try:
            with lanes.socket_address(self._socket) as address:
                connecting = asyncio.open_unix_connection(address, limit=lanes.MAX_LINE_BYTES)
                reader, self._writer = await connecting
        except (FileNotFoundError, ConnectionRefusedError):
            return None
        return reader

    def _flush(self) -> None:
        if self._writer is not None and not self._writer.is_closing():
            self._writer.write(b"".join(self._unsent))
            self._unsent.clear()
