"""What all piped programs share: a turn ends on a crash, a hang, nonsense or a cancel."""

import asyncio
import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from typing import Any

from ketch.features.external.piped.wire import LOOK_SECONDS, Json, Wire
from ketch.features.external.program import Call, Host, ProgramError, Setup
from ketch.llm.messages import Image
from ketch.text import one_line

_START_SECONDS = 60
# What reading a message of another shape raises.
_MISFITS = (KeyError, TypeError, ValueError, AttributeError, IndexError)


class PipedProgram(ABC):
    name: str

    def __init__(self, setup: Setup, host: Host) -> None:
        self.setup = setup
        self.host = host
        self.session_id = setup.session_id
        self._wire: Wire | None = None
        self._is_greeted = False
        self._numbers = itertools.count(1)
        self._answers: dict[str, asyncio.Future[Json]] = {}
        self._open_calls: set[str] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._ended: asyncio.Queue[asyncio.Task[None]] = asyncio.Queue()

    @abstractmethod
    def prepare(self) -> tuple[list[str], dict[str, str]]:
        """Its command line and its environment. It may block."""

    @abstractmethod
    async def greet(self) -> None:
        """Make a new process ready for a turn."""

    @abstractmethod
    async def converse(self, text: str, images: list[Image]) -> None: ...

    @abstractmethod
    async def take(self, message: Json) -> None:
        """Messages come in order, so whatever waits for a person goes through `answer_aside`."""

    @abstractmethod
    def interrupt(self) -> None:
        """Ask it to stop, so that it can save its conversation before it is ended."""

    async def run_turn(self, text: str, images: list[Image]) -> None:
        if self._wire is not None and self._wire.has_ended:
            await self.close()
        if self._wire is None:
            arguments, environ = await asyncio.to_thread(self.prepare)
            self._wire = await Wire.open(self.name, arguments, environ, self.setup)
        wire = self._wire
        try:
            await self._supervise(wire, text, images)
            wire.kin.let_go()
        except asyncio.CancelledError:
            self.interrupt()
            await self.close()
            raise
        except _MISFITS as error:
            what = one_line(repr(error))
            raise ProgramError(f"{self.name} sent what ketch cannot follow: {what}.") from error

    async def close(self) -> None:
        wire, self._wire = self._wire, None
        was_greeted, self._is_greeted = self._is_greeted, False
        if wire is not None:
            await wire.close(is_patient=was_greeted)

    def send(self, message: Json) -> None:
        if self._wire is not None:
            self._wire.send(message)

    def expect_answer(self) -> tuple[str, asyncio.Future[Json]]:
        key = f"ketch-{next(self._numbers)}"
        self._answers[key] = asyncio.get_running_loop().create_future()
        return key, self._answers[key]

    def take_answer(self, key: object, answer: Json) -> None:
        waiting = self._answers.pop(str(key), None)
        if waiting is not None and not waiting.done():
            waiting.set_result(answer)

    def answer_aside(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended.put_nowait)
        return task

    async def start_call(self, call: Call) -> None:
        self._open_calls.add(call.id)
        await self.host.start_call(call)

    async def finish_call(self, call_id: str, text: str, is_error: bool) -> None:
        self._open_calls.discard(call_id)
        if self._wire is not None and not self._open_calls:
            self._wire.kin.let_go()
        await self.host.finish_call(call_id, text, is_error)

    async def _supervise(self, wire: Wire, text: str, images: list[Image]) -> None:
        self._ended = asyncio.Queue()
        self.answer_aside(self._listen(wire))
        talk = self.answer_aside(self._talk(text, images))
        try:
            while talk in self._tasks:
                ended = await self._ended.get()
                self._tasks.discard(ended)
                if not ended.cancelled():
                    ended.result()
        finally:
            tasks, self._tasks = self._tasks, set()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)  # the first failure is raised
            self._open_calls.clear()

    async def _talk(self, text: str, images: list[Image]) -> None:
        if not self._is_greeted:
            await self.greet()
            self._is_greeted = True
        await self.converse(text, images)

    @property
    def _open_questions(self) -> int:
        return max(0, len(self._tasks) - 2)  # besides the listener and the talk

    async def _listen(self, wire: Wire) -> None:
        silence = 0.0
        while True:
            if len(self._open_calls) > self._open_questions:
                await wire.kin.follow()
            began = time.monotonic()
            if (message := await wire.receive()) is not None:
                silence = 0
                await self.take(message)
                continue
            # No more than one look's time counts, as this process too may have stood.
            waited = min(time.monotonic() - began, LOOK_SECONDS)
            silence = 0 if self._open_questions or self._open_calls else silence + waited
            limit = self.setup.silence_seconds
            limit = limit if self._is_greeted else min(limit, _START_SECONDS)
            if silence >= limit:
                raise wire.failure(f"gave no sign of life for {limit:g} s, and was stopped")
