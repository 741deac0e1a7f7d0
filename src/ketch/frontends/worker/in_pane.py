"""A worker that shows its work in a terminal pane, and outlives its lead."""

import asyncio
import os
import signal
import sys
from pathlib import Path

from ketch import app, events
from ketch.engine.workers import Ended, Heartbeat, Report, WorkerSpec
from ketch.errors import KetchError
from ketch.features.teams.backends import lanes
from ketch.features.teams.backends.serving import LocalWorker
from ketch.frontends.cli import console
from ketch.frontends.cli.progress import ProgressPrinter
from ketch.frontends.worker.lane import Lane
from ketch.shielding import within
from ketch.text import one_line

_FIRST_LEAD_SECONDS = 60
_OF_THE_PANE = ("TERM", "TMUX", "TMUX_PANE", "ITERM_SESSION_ID", "TERM_SESSION_ID")


async def serve(socket: Path) -> None:
    pane = _Pane()
    with lanes.socket_address(socket) as address:
        server = await asyncio.start_unix_server(pane.attach, address, limit=lanes.MAX_LINE_BYTES)
    try:
        await pane.run()
    finally:
        server.close()
        await asyncio.to_thread(socket.unlink, missing_ok=True)
        await pane.close()


class _Pane:
    def __init__(self) -> None:
        self._worker: asyncio.Future[LocalWorker] = asyncio.Future()
        self._lane: Lane | None = None
        self._printer = ProgressPrinter(is_verbose=False, streams_text=True)
        self._ending: Ended | None = None

    async def attach(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        lane = Lane(reader, writer.transport)
        try:
            spec = await lane.spec()
        except KetchError as error:
            console.note(f"ketch: {error}")
            writer.close()
            return
        if not self._worker.done():
            _take_environment(spec)
            title = f"{spec.address} ({spec.agent_type})"
            console.note(f"{title}. Type to message it; Ctrl+C stops it.")
            self._worker.set_result(LocalWorker(spec, app.open_worker))
        worker, self._lane = self._worker.result(), lane
        worker.attend(spec)
        try:
            await lane.pass_commands(worker)
        finally:
            if self._lane is lane and self._ending is None:
                self._lane = None
                writer.close()
                worker.abandon()

    async def run(self) -> None:
        try:
            worker = await within(self._worker, _FIRST_LEAD_SECONDS)
        except TimeoutError:
            raise KetchError("No lead has connected.") from None
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGINT, worker.send, events.Cancel())
        for number in (signal.SIGHUP, signal.SIGTERM):
            loop.add_signal_handler(number, worker.kill)
        if sys.stdin.isatty():
            loop.add_reader(sys.stdin, _pass_typed_line, worker)
        async for report in worker.reports():
            self._show(report)
            if isinstance(report, Ended):
                self._ending = report
            elif self._lane is not None:
                self._lane.send(report)

    async def close(self) -> None:
        """The receipt goes out once the socket is gone, so that its successor can take that."""
        if self._lane is not None and self._ending is not None:
            self._lane.send(self._ending)
            await self._lane.close()

    def _show(self, report: Report) -> None:
        try:
            match report:
                case events.TurnStarted() if report.prompt:
                    console.note(f"\n< {one_line(report.prompt, 400)}")
                case events.ApprovalRequest() | events.QuestionRequest():
                    console.note("Waiting for your answer, in the lead's terminal.")
                case events.RequestAnswered():
                    console.note("Allowed." if report.allowed else "Refused.")
                case events.Result():
                    self._printer.show(report)
                    self._printer.show_ending(report)
                case Heartbeat() | Ended():
                    pass
                case _:
                    self._printer.show(report)
        except OSError:  # the pane has closed, and its hang-up is on the way
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _take_environment(spec: WorkerSpec) -> None:
    if spec.inherited is not None:
        own = {name: os.environ[name] for name in _OF_THE_PANE if name in os.environ}
        os.environ.clear()
        os.environ.update(spec.inherited | own | spec.environ)


def _pass_typed_line(worker: LocalWorker) -> None:
    try:
        data = os.read(sys.stdin.fileno(), 65_536)
    except OSError:
        data = b""  # the pane has closed
    if not data:
        asyncio.get_running_loop().remove_reader(sys.stdin)
    elif text := data.decode(errors="replace").strip():
        worker.send(events.Steer(text))
