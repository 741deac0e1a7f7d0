"""A conversation a line at a time, for a terminal that cannot show the full-screen UI."""

import asyncio
import signal
from collections.abc import AsyncIterator
from contextlib import aclosing

from ketch import __version__
from ketch.api import Session, runtime_of
from ketch.errors import UsageError
from ketch.events import Event, Result, TurnStarted
from ketch.features.cron.feature import host_jobs
from ketch.features.neighbours.feature import presence_of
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
                events = await _next_work(session)
                if events is None:
                    return 0
                loop.add_signal_handler(signal.SIGINT, session.cancel)
                await _show(events, printer)
    except asyncio.CancelledError:
        return 130
    finally:
        console.note("")


async def _next_work(session: Session) -> AsyncIterator[Event] | None:
    """The person's next line, or a message from another session. None ends the chat."""
    letterbox = presence_of(runtime_of(session)).letterbox()
    while True:
        reading = asyncio.create_task(questions.read_line("\nyou: "))
        waits = [reading, asyncio.create_task(letterbox.await_mail())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
            await asyncio.wait(waits)
        if reading.cancelled():
            console.note("")
            return _woken_turn(session)
        line = reading.result()
        if line is None or line in _EXITS:
            return None
        if line:
            line = f"/shell {line[1:]}" if line.startswith("!") else line
            return lines.run(session, line, line)


async def _woken_turn(session: Session) -> AsyncIterator[Event]:
    runtime = runtime_of(session)
    async with aclosing(session.events(runtime.bus.last_seq)) as following:
        if runtime.wake():
            async for event in following:
                yield event
                if isinstance(event, Result):
                    return


async def _show(events: AsyncIterator[Event], printer: ProgressPrinter) -> None:
    had_turn = False
    try:
        async for event in events:
            printer.show(event)
            had_turn |= isinstance(event, TurnStarted)
            if isinstance(event, Result):
                if event.result and not had_turn:
                    console.say(event.result)
                printer.show_ending(event)
    except UsageError as error:
        console.note(f"ketch: {error}")
