"""A conversation a line at a time, for a terminal that cannot show the full-screen UI."""

import asyncio
import signal

from ketch import __version__
from ketch.api import Session, runtime_of
from ketch.errors import UsageError
from ketch.events import Result, TurnStarted
from ketch.features.cron.feature import host_jobs
from ketch.frontends.cli import console, lines, questions
from ketch.frontends.cli.progress import ProgressPrinter

_EXITS = ("/exit", "/quit", "/q")


async def run(session: Session, is_verbose: bool) -> int:
    printer = ProgressPrinter(is_verbose, streams_text=True)
    loop = asyncio.get_running_loop()
    chat = asyncio.current_task()
    assert chat is not None
    for number in (signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, chat.cancel)
    try:
        async with session:
            host_jobs(runtime_of(session), lambda notice: console.note(f"\n{notice.text}"))
            console.note(f"ketch {__version__} on {session.model}. Ctrl+C cancels; Ctrl+D quits.")
            while True:
                loop.add_signal_handler(signal.SIGINT, chat.cancel)
                line = await questions.read_line("\nyou: ")
                if line is None or line in _EXITS:
                    return 0
                if line:
                    loop.add_signal_handler(signal.SIGINT, session.cancel)
                    await _turn(session, line, printer)
    except asyncio.CancelledError:
        return 130
    finally:
        console.note("")


async def _turn(session: Session, line: str, printer: ProgressPrinter) -> None:
    if line.startswith("!"):
        line = f"/shell {line[1:]}"
    had_turn = False
    try:
        async for event in lines.run(session, line, line):
            printer.show(event)
            had_turn |= isinstance(event, TurnStarted)
            if isinstance(event, Result):
                if event.result and not had_turn:
                    console.say(event.result)
                printer.show_ending(event)
    except UsageError as error:
        console.note(f"ketch: {error}")
