"""A job's process."""

import asyncio
import os
import signal
from contextlib import suppress

import msgspec

from ketch.engine import garbage
from ketch.engine.workers import Heartbeat
from ketch.errors import KetchError
from ketch.features.teams.backends import lanes
from ketch.frontends.cli import console
from ketch.frontends.fleet.protocol import Abroad, AtHome, Ending, Fault, Report

_BEAT_SECONDS = 0.5


async def serve() -> None:
    loop, commands = asyncio.get_running_loop(), asyncio.StreamReader(lanes.MAX_LINE_BYTES)
    output = os.dup(1)
    os.dup2(2, 1)  # so that a plugin's print cannot spoil a line
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(commands), os.fdopen(0, "rb"))
    reports, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(output, "wb"))

    def send(report: Report) -> None:
        if not reports.is_closing():
            reports.write(lanes.line_of(report))

    work = asyncio.create_task(_work(await commands.readline()))

    def stop() -> None:
        if not work.cancelling():  # only once, so that its work is saved
            work.cancel()

    listening = asyncio.create_task(commands.read())
    listening.add_done_callback(lambda _: stop())
    loop.add_signal_handler(signal.SIGTERM, stop)
    while not (await asyncio.wait([work], timeout=_BEAT_SECONDS))[0]:
        send(Heartbeat(os.getpid()))
    send(Fault("stopped", "It was stopped.") if work.cancelled() else work.result())
    while reports.get_write_buffer_size():  # noqa: ASYNC110 - a pipe has no event for it
        await asyncio.sleep(0.01)


async def _work(line: bytes) -> Ending:
    assignment: AtHome | Abroad = msgspec.json.decode(line, type=AtHome | Abroad)
    try:
        if isinstance(assignment, AtHome):
            from ketch.frontends.fleet import local_job

            return await local_job.run(assignment)
        from ketch.frontends.fleet import fleet_job

        return await fleet_job.run(assignment)
    except (KetchError, OSError) as error:
        return Fault("died", console.describe(error))


garbage.spare_the_start()
console.prepare_streams()
console.configure_log(is_verbose=False)
with suppress(KeyboardInterrupt):
    asyncio.run(serve())
