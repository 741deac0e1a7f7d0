"""A worker on stdin and stdout. It stops when its input ends."""

import asyncio
import os
import signal
import sys

from ketch import app
from ketch.errors import UsageError
from ketch.features.teams.backends import lanes
from ketch.features.teams.backends.serving import LocalWorker
from ketch.frontends.worker.lane import Lane


async def serve() -> None:
    lane = await _standard_streams()
    worker = LocalWorker(await lane.spec(), app.open_worker)
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, worker.kill)
    listening = asyncio.create_task(lane.pass_commands(worker))
    listening.add_done_callback(lambda _: worker.kill())
    async for report in worker.reports():
        lane.send(report)
    listening.cancel()
    await lane.close()


async def _standard_streams() -> Lane:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(lanes.MAX_LINE_BYTES)
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that a plugin's print cannot spoil a line
    try:
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
        writer, _ = await loop.connect_write_pipe(asyncio.Protocol, output)
    except ValueError as error:
        raise UsageError("A worker's input and output must be pipes.") from error
    return Lane(reader, writer)
