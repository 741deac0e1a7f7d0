"""A call runs in a task of its own, so that it can clean up, and can outlast one request."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

import mcp_types as types

from ketch.errors import KetchError
from ketch.features.talkback.wire import Call, Reply
from ketch.frontends.mcp.asking import Asking, Question
from ketch.frontends.mcp.backend import Backend
from ketch.text import well_formed

log = logging.getLogger(__name__)
# Some clients give up on a call that is silent.
_STILL_THERE_SECONDS = 15
# For a client that has been given a question, and never comes back.
_ANSWER_SECONDS = 600
ProgressSender = Callable[[float, None, str], Awaitable[None]]


class _Running:
    def __init__(self, backend: Backend, call: Call) -> None:
        self.news: list[str] = []
        self.has_news = asyncio.Event()
        self.steps = 0
        self.task = asyncio.create_task(self._run(backend, call))

    async def _run(self, backend: Backend, call: Call) -> Reply:
        try:
            return await backend.call(call, self._note)
        except KetchError as error:
            return Reply(well_formed(str(error)), is_error=True)
        except Exception as error:
            log.exception("The call of %s crashed", call.name)
            return Reply(f"Internal error: {error!r}", is_error=True)

    def _note(self, text: str) -> None:
        self.news.append(text)
        self.has_news.set()

    def cancel(self) -> None:
        if not self.task.cancelling():  # a second time would cut its clean-up short
            self.task.cancel()


class Calls:
    def __init__(self, backend: Backend, asking: Asking) -> None:
        self._backend = backend
        self._asking = asking
        self._running: set[_Running] = set()
        # By the id of the question that each has carried to the client.
        self._parked: dict[str, tuple[_Running, Question, asyncio.TimerHandle]] = {}

    async def answer(
        self, params: types.CallToolRequestParams, send_progress: ProgressSender
    ) -> types.CallToolResult | types.InputRequiredResult:
        if params.request_state is None:
            running = self._start(Call(params.name, params.arguments or {}))
        elif params.request_state in self._parked:
            answer = (params.input_responses or {}).get(params.request_state)
            running = self._unpark(params.request_state, answer)
        else:
            return _result(Reply("That call is over, as its answer came too late.", is_error=True))
        try:
            question = await self._follow(running, send_progress)
        except BaseException:
            running.cancel()
            raise
        return self._park(running, question) if question else _result(running.task.result())

    async def close(self) -> None:
        for running in self._running:
            running.cancel()
        await asyncio.gather(*(each.task for each in self._running), return_exceptions=True)

    def _start(self, call: Call) -> _Running:
        running = _Running(self._backend, call)
        self._running.add(running)
        running.task.add_done_callback(lambda _task: self._running.discard(running))
        return running

    async def _follow(self, running: _Running, send_progress: ProgressSender) -> Question | None:
        """Until it has ended, or there is a question for it to carry."""
        while not running.task.done():
            if question := self._asking.take_question():
                return question
            is_silent = not await self._await_change(running)
            news, running.news = ["Still waiting."] if is_silent else running.news, []
            running.has_news.clear()
            for text in news:
                running.steps += 1
                await send_progress(running.steps, None, text)
        return None

    async def _await_change(self, running: _Running) -> bool:
        events = (running.has_news, self._asking.has_question)
        signs: list[asyncio.Task[Any]] = [asyncio.create_task(each.wait()) for each in events]
        try:
            done, _ = await asyncio.wait(
                [running.task, *signs],
                timeout=_STILL_THERE_SECONDS,
                return_when=asyncio.FIRST_COMPLETED,
            )
        finally:
            for sign in signs:
                sign.cancel()
        return bool(done)

    def _park(self, running: _Running, question: Question) -> types.InputRequiredResult:
        def give_up() -> None:
            self._unpark(question.id, None).cancel()

        timer = asyncio.get_running_loop().call_later(_ANSWER_SECONDS, give_up)
        self._parked[question.id] = (running, question, timer)
        return types.InputRequiredResult(
            input_requests={question.id: question.form}, request_state=question.id
        )

    def _unpark(self, question_id: str, answer: object) -> _Running:
        running, question, timer = self._parked.pop(question_id)
        timer.cancel()
        question.settle(answer)
        return running


def _result(reply: Reply) -> types.CallToolResult:
    content = types.TextContent(type="text", text=reply.text)
    return types.CallToolResult(content=[content], is_error=reply.is_error)
