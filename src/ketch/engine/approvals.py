"""Requests that wait for whoever answers first."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from ketch.engine.bus import EventBus
from ketch.engine.events import Answer, Request, RequestAnswered

# For each kind of request, the function that answers it.
Responders = Mapping[type[Request], Callable[[Any], Awaitable[Answer]]]


class Approvals:
    def __init__(self, bus: EventBus, responders: Responders, listeners_answer: bool) -> None:
        self._bus = bus
        self._responders = responders
        self._listeners_answer = listeners_answer
        self._pending: dict[str, asyncio.Future[Answer]] = {}
        self._one_at_a_time = asyncio.Lock()

    def can_ask(self, kind: type[Request]) -> bool:
        return self._listeners_answer or kind in self._responders

    async def ask(self, request: Request) -> Answer:
        async with self._one_at_a_time:
            sent: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
            self._pending[request.request_id] = sent
            sources = [sent]
            if respond := self._responders.get(type(request)):
                sources.append(asyncio.ensure_future(respond(request)))
            self._bus.emit(request)
            answer = Answer(request.request_id, allow=False)
            try:
                done, _ = await asyncio.wait(sources, return_when=asyncio.FIRST_COMPLETED)
                answer = sent.result() if sent.done() else done.pop().result()
                return answer
            finally:
                del self._pending[request.request_id]
                for source in sources:
                    source.cancel()
                self._bus.emit(RequestAnswered(request.request_id, answer.allow))

    def answer(self, answer: Answer) -> None:
        """A late answer is dropped: someone else was first."""
        waiting = self._pending.get(answer.request_id)
        if waiting is not None and not waiting.done():
            waiting.set_result(answer)
