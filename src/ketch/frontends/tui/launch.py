"""Start the terminal UI. The engine starts first, and does not wait for the screen."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from importlib import import_module

import msgspec

from ketch.api import Session
from ketch.config import layers
from ketch.config.layers import Configuration
from ketch.config.paths import Paths
from ketch.events import Event
from ketch.frontends.tui.early import EarlyStage
from ketch.frontends.tui.tether import Tether
from ketch.llm.routing import NoProviderError

# Lets a request go out before the imports take the interpreter.
_HEAD_START_SECONDS = 0.03


class Opened(msgspec.Struct, frozen=True):
    session: Session
    # What it held when it opened. Its own events bring the rest.
    history: list[Event]
    closer: AsyncExitStack

    @classmethod
    async def of(cls, session: Session) -> "Opened":
        closer = AsyncExitStack()
        await closer.enter_async_context(session)
        return cls(session, await asyncio.to_thread(list, session.history()), closer)


class Errand(msgspec.Struct, frozen=True):
    """What a start without a terminal is to do before it lets its caller go."""

    # The part of the prompt that can name a command or a file, and all of it.
    typed: str
    text: str
    # It raises if the session cannot be left alone.
    check: Callable[[Session], Awaitable[None]]
    # Given the session's id, once it is at work.
    report: Callable[[str], None]


class Request(msgspec.Struct, frozen=True):
    """What the command line asked for."""

    cwd: str | None
    trust: bool
    bare: bool
    wants_picker: bool
    first_session: Callable[[], Session]
    # Takes the id to resume, and a model.
    other_session: Callable[[str | None, str | None], Session]
    # To print once the terminal is restored, however it has ended.
    farewell: list[str]
    tether: Tether = msgspec.field(default_factory=Tether)
    errand: Errand | None = None


class Start(msgspec.Struct):
    request: Request
    early: EarlyStage
    config: Configuration
    # None if something must be asked first.
    opened: Opened | None = None
    # What the last run left in the prompt, until this one has placed it.
    kept_draft: str = ""

    def send_waiting(self) -> None:
        if self.opened is not None:
            for text in self.early.take_submitted():
                self.opened.session.steer(text)


class Ending(msgspec.Struct):
    code: int = 0
    error: BaseException | None = None


async def run(early: EarlyStage, request: Request) -> Ending:
    start = Start(request, early, await asyncio.to_thread(_configuration, request))
    loop = asyncio.get_running_loop()
    try:
        start.opened = await _first_session(start)
        if start.opened is not None and request.errand is not None:
            await request.errand.check(start.opened.session)
        early.on_submit = lambda: loop.call_soon_threadsafe(start.send_waiting)
        start.send_waiting()
        if start.opened is not None and early.submitted:
            await asyncio.sleep(_HEAD_START_SECONDS)
        app = await asyncio.to_thread(import_module, "ketch.frontends.tui.app")
        ending: Ending = await app.run(start)
        return ending
    finally:
        if unsent := early.take_unsent():
            from ketch.frontends.tui.prompt.history import History

            history = History(start.config.paths, start.config.settings.session_persist)
            request.farewell.extend(history.keep_draft(unsent))
        if start.opened is not None:
            await start.opened.closer.aclose()


def _configuration(request: Request) -> Configuration:
    paths = Paths.discover(request.cwd, os.environ)
    return layers.load(paths, os.environ, {}, trust=request.trust, bare=request.bare)


async def _first_session(start: Start) -> Opened | None:
    if start.request.errand is not None:  # nothing can be asked later
        return await Opened.of(start.request.first_session())
    if start.config.untrusted:
        return None
    try:
        return await Opened.of(start.request.first_session())
    except NoProviderError:
        return None
