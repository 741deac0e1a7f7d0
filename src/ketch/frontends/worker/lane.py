"""A worker's end of the lines to its lead."""

import asyncio
import os
from contextlib import suppress

import msgspec

from ketch.engine.events import Command, Notice, TextDelta, ThinkingDelta, ToolOutput
from ketch.engine.workers import Heartbeat, Report, Worker, WorkerSpec
from ketch.features.teams.backends import lanes

# Beyond this the lead has stopped reading, and gets only what it cannot do without.
_MAX_UNREAD_BYTES = 4_000_000
_COMMANDS: msgspec.json.Decoder[Command] = msgspec.json.Decoder(Command)


class Lane:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.WriteTransport) -> None:
        self._reader = reader
        self._writer = writer

    async def spec(self) -> WorkerSpec:
        spec = lanes.spec_in(await self._reader.readline())
        self.send(Heartbeat(os.getpid()))
        return spec

    def send(self, report: Report) -> None:
        is_behind = self._writer.get_write_buffer_size() > _MAX_UNREAD_BYTES
        is_passing = isinstance(report, TextDelta | ThinkingDelta | ToolOutput | Heartbeat)
        if not self._writer.is_closing() and not (is_behind and is_passing):
            self._writer.write(lanes.line_of(report))

    async def pass_commands(self, worker: Worker) -> None:
        """Until the lead has gone."""
        with suppress(ConnectionError):
            while line := await self._reader.readline():
                try:
                    worker.send(_COMMANDS.decode(line))
                except msgspec.DecodeError as error:
                    self.send(Notice(f"That is no command: {error}.", "warning"))

    async def close(self) -> None:
        self._writer.close()
        for _ in range(500):
            if not self._writer.get_write_buffer_size():
                break
            await asyncio.sleep(0.01)
