"""One model call for each part or synthesis that is not kept from an earlier run."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from ketch.engine import calling
from ketch.engine.events import Progress
from ketch.engine.runtime import Runtime
from ketch.engine.turn import Spend
from ketch.errors import KetchError
from ketch.features.analysis.cache import Cache
from ketch.features.analysis.staff import SYNTHESISER, Role
from ketch.llm.failures import Cause, ModelError
from ketch.llm.messages import Message, Request, Text
from ketch.text import well_formed

T = TypeVar("T")


class OutOfReachError(Exception):
    """The provider refuses a tier, so the work must be planned again for the session's model."""

    def __init__(self, tier: str) -> None:
        self.tier = tier


class Asker:
    def __init__(self, runtime: Runtime) -> None:
        self.cache = Cache.of(runtime)
        self.spend = Spend()
        self.calls = 0
        self._runtime = runtime
        self._has_warned = False

    async def ask(self, role: Role, content: str, text: Callable[[], str]) -> str:
        """`content` stands for the text, which is made in a thread, and only if it is needed."""
        key = role.key(content)
        if kept := await asyncio.to_thread(self.cache.get, key):
            return kept
        answer = await self._call(role, await asyncio.to_thread(text))
        try:
            # Shielded, since it has been paid for.
            await asyncio.shield(asyncio.to_thread(self.cache.put, key, answer))
        except OSError as error:
            if not self._has_warned:
                self._runtime.warn(f"Findings cannot be kept for another run: {error}")
            self._has_warned = True
        return answer

    async def each(
        self, label: str, items: Sequence[T], work: Callable[[T], Awaitable[str]], is_alone: bool
    ) -> list[str]:
        """After a failure no more is begun, but what has been begun is finished, and so kept."""
        results = [""] * len(items)
        waiting = iter(enumerate(items))
        failures: list[Exception] = []
        done = 0

        async def take_turns() -> None:
            nonlocal done
            while not failures and (found := next(waiting, None)):
                try:
                    results[found[0]] = await work(found[1])
                except (KetchError, OutOfReachError, OSError) as error:
                    failures.append(error)
                    return
                done += 1
                self._runtime.bus.emit(Progress(label, done, len(items)))

        self._runtime.bus.emit(Progress(label, 0, len(items)))
        async with asyncio.TaskGroup() as group:
            for _ in range(1 if is_alone else min(self._runtime.settings.max_agents, len(items))):
                group.create_task(take_turns())
        if failures:
            raise failures[0]
        return results

    async def _call(self, role: Role, text: str) -> str:
        message = Message("user", [Text(well_formed(f"{text}\n\n{role.task}"))])
        request = Request(role.system, [], [message], role.reply_tokens)
        purpose = "synthesis" if role.agent == SYNTHESISER else "analysis"
        try:
            reply = await calling.ask_aside(self._runtime, request, purpose, role.endpoint, True)
        except ModelError as error:
            if role.tier and (error.cause == Cause.NO_MODEL or error.status == 403):
                raise OutOfReachError(role.tier) from error
            raise
        self.calls += 1
        cost = role.endpoint.info.cost(reply.usage) if reply.cost_usd is None else reply.cost_usd
        self.spend.add(reply.usage, cost)
        answer = well_formed(reply.message.text).strip()
        if not answer or reply.stop == "refusal":
            raise ModelError("The model gave no answer.", Cause.REFUSED)
        return f"{answer}\n[cut off at the output limit]" if reply.stop == "length" else answer
