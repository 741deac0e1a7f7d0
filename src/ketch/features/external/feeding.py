"""Pass on mail and steers while a program's turn runs."""

import asyncio
from contextlib import aclosing

from ketch.engine.events import SteerChanged, ToolFinished
from ketch.engine.opening import take_in_waiting_input
from ketch.engine.runtime import Runtime
from ketch.features.external.outbox import Outbox
from ketch.features.external.program import Program
from ketch.features.teams.crew import Crew


class Feeder:
    def __init__(self, runtime: Runtime, outbox: Outbox, program: Program) -> None:
        self._runtime = runtime
        self._outbox = outbox
        self._program = program
        self._may_have_news = asyncio.Event()
        self._is_stopped = False

    async def feed(self) -> None:
        """Until it is stopped, or the program declines."""
        listeners = [asyncio.create_task(each()) for each in (self._hear_bell, self._hear_events)]
        try:
            while await self._wait() and await self._pass_on():
                pass
        finally:
            for listener in listeners:
                listener.cancel()

    def stop(self) -> None:
        self._is_stopped = True
        self._may_have_news.set()

    async def _wait(self) -> bool:
        await self._outbox.has_begun.wait()  # so that nothing overtakes the turn's own text
        await self._may_have_news.wait()
        self._may_have_news.clear()
        return not self._is_stopped

    async def _pass_on(self) -> bool:
        if crew := self._runtime.services.get(Crew):
            await crew.inbox.deliver_in_mid_call()
        await take_in_waiting_input(self._runtime)
        if not self._outbox.has_news():
            return True
        batch = self._outbox.waiting()
        if batch.images or self._is_stopped or not await self._program.steer(batch.text):
            return False
        await self._outbox.mark_given(batch)
        return True

    async def _hear_bell(self) -> None:
        if crew := self._runtime.services.get(Crew):
            async with aclosing(crew.bell.rings()) as rings:
                async for _ in rings:
                    self._may_have_news.set()

    async def _hear_events(self) -> None:
        bus = self._runtime.bus
        self._may_have_news.set()
        async with aclosing(bus.follow(bus.last_seq)) as following:
            async for event in following:
                if isinstance(event, SteerChanged | ToolFinished):
                    self._may_have_news.set()
