"""Run one turn, and print its answer or its events."""

import asyncio
import signal
from contextlib import aclosing

from ketch.api import Session
from ketch.errors import KetchError
from ketch.events import Event, Result
from ketch.frontends.cli import console, lines
from ketch.frontends.cli.progress import ProgressPrinter
from ketch.text import well_formed

EXIT_CODES = {"done": 0, "failed": 1, "limit": 3, "needs_approval": 4, "interrupted": 130}


async def run(
    session: Session, prompt: str, typed: str, output_format: str, is_verbose: bool
) -> int:
    printer = ProgressPrinter(is_verbose)
    loop = asyncio.get_running_loop()
    async with session, aclosing(lines.run(session, prompt, typed)) as turn:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGINT:  # nohup
                loop.add_signal_handler(number, session.cancel)
        event: Event | None = None
        async for event in turn:
            if output_format == "stream-json":
                # In a thread, since a slow reader must not stall the session.
                await asyncio.to_thread(console.say_json, event)
            else:
                printer.show(event)
    assert isinstance(event, Result)
    if output_format == "json":
        console.say_json(event)
    elif output_format == "text" and event.result.strip():
        console.say(event.result.removesuffix("\n"))
    printer.show_ending(event)
    return EXIT_CODES[event.outcome]


def report_failed_start(error: KetchError, output_format: str) -> None:
    """A script that asked for JSON gets it, even when no turn could start."""
    if output_format != "text":
        console.say_json(Result("", "", True, "failed", well_formed(str(error))))
