"""Requests that wait for whoever answers first."""

import asyncio
from collections.abc import Awaitable, Callable

from ketch.engine.bus import EventBus
from ketch.engine.events import Answer, ApprovalRequest, RequestAnswered

Responder = Callable[[ApprovalRequest], Awaitable[Answer]]


class Approvals:
    def __init__(self, bus: EventBus, responder: Responder | None, listeners_answer: bool) -> None:
        self._bus = bus
        self._responder = responder
        self._pending: dict[str, asyncio.Future[Answer]] = {}
        self._one_at_a_time = asyncio.Lock()
        self.is_attended = listeners_answer or responder is not None

    async def ask(self, request: ApprovalRequest) -> Answer:
        async with self._one_at_a_time:
            sent: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
            self._pending[request.request_id] = sent
            sources = [sent]
            if self._responder is not None:
                sources.append(asyncio.ensure_future(self._responder(request)))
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
