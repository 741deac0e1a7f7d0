"""A worker in this process. The other back ends carry its reports and commands further."""

import asyncio
import logging
import os
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack
from typing import Any

from ketch.engine.events import Answer, Cancel, Command, Request, SetMode, Steer
from ketch.engine.runtime import WorkerOpener
from ketch.engine.session import EngineSession
from ketch.engine.status import Receipt
from ketch.engine.workers import Ended, Heartbeat, Report, WorkerSpec
from ketch.errors import KetchError, SessionInUseError
from ketch.features.teams.shift import Shift
from ketch.features.teams.specs import REQUEST_KINDS
from ketch.text import well_formed

log = logging.getLogger(__name__)
# For the process that had its session before, which may still be ending.
_LEASE_TRIES, _LEASE_PAUSE_SECONDS = 100, 0.1


class LocalWorker:
    def __init__(self, spec: WorkerSpec, open_session: WorkerOpener) -> None:
        self._spec = spec
        self._open_session = open_session
        self._reports: asyncio.Queue[Report] = asyncio.Queue()
        self._commands: asyncio.Queue[Command] = asyncio.Queue()
        self._responders: dict[type[Request], Any] = {}
        self._is_alone = asyncio.Event()
        self._work: asyncio.Task[None] | None = None
        self._shift: Shift | None = None
        self.attend(spec)

    async def reports(self) -> AsyncGenerator[Report]:
        work = self._work = asyncio.create_task(self._run())
        try:
            while True:
                report = await self._next()
                yield report
                if isinstance(report, Ended):
                    return
        finally:
            self.kill()
            await asyncio.wait([work])

    def send(self, command: Command) -> None:
        self._commands.put_nowait(command)

    def kill(self) -> None:
        if self._work is not None and not self._work.cancelling():
            self._work.cancel()

    def attend(self, spec: WorkerSpec) -> None:
        """A lead follows it from now on."""
        self._is_alone.clear()
        self._responders |= {REQUEST_KINDS[kind]: self._await_answer for kind in spec.may_ask}
        self.send(SetMode(spec.mode))

    def abandon(self) -> None:
        """Its lead has gone. It works on, and what needs a person is refused."""
        self._responders.clear()
        self._is_alone.set()
        if self._shift is not None:
            self._shift.look_again()

    async def _next(self) -> Report:
        if not self._reports.empty():
            return self._reports.get_nowait()
        try:
            async with asyncio.timeout(self._spec.heartbeat_seconds):
                return await self._reports.get()
        except TimeoutError:
            return Heartbeat(os.getpid())

    async def _await_answer(self, request: Request) -> Answer:
        """A real answer comes as a command, and overtakes this."""
        await self._is_alone.wait()
        return Answer(request.request_id, allow=False, reason="the lead's ketch has ended")

    async def _run(self) -> None:
        ending = Ended(Receipt(outcome="died", error="it was told to end"), is_recorded=False)
        try:
            ending = Ended(await self._serve())
        except KetchError as error:
            ending = Ended(Receipt(outcome="failed", error=well_formed(str(error))), False)
        except Exception as error:
            log.exception("The worker %s crashed", self._spec.address)
            ending = Ended(Receipt(outcome="failed", error=f"Internal error: {error!r}"), False)
        finally:
            self._reports.put_nowait(ending)

    async def _serve(self) -> Receipt:
        async with AsyncExitStack() as cleanup:
            session = await self._opened(cleanup)
            shift = self._shift = Shift(session, self._spec, self._is_alone.is_set)
            helpers = [asyncio.create_task(self._forward(session))]
            helpers.append(asyncio.create_task(self._obey(session, shift)))
            try:
                return await shift.work()
            finally:
                await asyncio.sleep(0)  # for the last events
                for helper in helpers:
                    helper.cancel()

    async def _opened(self, cleanup: AsyncExitStack) -> EngineSession:
        for _ in range(_LEASE_TRIES):
            try:
                return await self._enter(cleanup)
            except SessionInUseError:
                await asyncio.sleep(_LEASE_PAUSE_SECONDS)
        return await self._enter(cleanup)

    async def _enter(self, cleanup: AsyncExitStack) -> EngineSession:
        return await cleanup.enter_async_context(self._open_session(self._spec, self._responders))

    async def _forward(self, session: EngineSession) -> None:
        async for event in session.runtime.bus.follow(0):
            self._reports.put_nowait(event)

    async def _obey(self, session: EngineSession, shift: Shift) -> None:
        while True:
            try:
                match command := await self._commands.get():
                    case Answer():
                        session.send(command)
                    case SetMode():
                        shift.follow_mode(command.mode)
                    case Steer():
                        await shift.take_steer(command.text)
                    case Cancel():
                        await shift.stop()
            except KetchError as error:
                session.runtime.warn(str(error))
