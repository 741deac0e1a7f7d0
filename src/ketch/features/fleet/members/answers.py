"""A stand-in's answers in the remote: a chain of commits, of which only the last counts."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

import msgspec

from ketch.errors import KetchError
from ketch.features.fleet.members.wire import Go, Response
from ketch.features.fleet.orders import ORDER_VERSION
from ketch.features.fleet.remote import ANSWERS, Remote, RemoteError
from ketch.features.fleet.temporal import OUTAGE_SECONDS

T = TypeVar("T")
# While a person thinks, the stand-in says this often that it is still there.
REASSURING_SECONDS = 60
SILENCE_SECONDS = 5 * REASSURING_SECONDS
_FILE = "answer.json"
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 2.0


class _Posted(msgspec.Struct, frozen=True, kw_only=True):
    version: int = ORDER_VERSION
    ask: str
    # None while it is being worked on.
    response: Response | None


class Answers:
    def __init__(self, remote: Remote, name: str) -> None:
        self._remote = remote
        self._ref = ANSWERS + name
        self._tip = ""

    async def load(self) -> bool:
        """Whether there is a new one."""
        known, self._tip = self._tip, await self._remote.fetch_tip(self._ref, self._tip)
        return self._tip != known

    async def post(self, ask: str, response: Response | None) -> None:
        repository = self._remote.repository
        blob = await repository.store(msgspec.json.encode(_Posted(ask=ask, response=response)))
        parents = [self._tip, response.files if isinstance(response, Go) else ""]
        commit = await repository.commit({_FILE: blob}, parents, "ketch: an answer")
        await through_outages(lambda: self._remote.push({self._ref: commit}))
        self._tip = commit

    async def wait_for(self, ask: str, seconds: float = SILENCE_SECONDS) -> Response:
        """It raises once the stand-in has said nothing for that long."""
        deadline, pausing = time.monotonic() + seconds, pauses()
        while time.monotonic() < deadline:
            await asyncio.sleep(next(pausing))
            if await through_outages(self.load) and self._tip:
                (posted,) = await self._remote.decoded([self._tip], _FILE, _Posted)
                if posted.ask == ask and posted.response is not None:
                    return posted.response
                deadline = time.monotonic() + seconds
        raise KetchError(f"Its worker heard nothing from the lead's ketch for {seconds:g} s.")


def pauses() -> Iterator[float]:
    """Between looks at the remote, which has no way to tell of a push."""
    seconds = _FIRST_PAUSE_SECONDS
    while True:
        yield seconds
        seconds = min(seconds * 1.3, _LONGEST_PAUSE_SECONDS)


async def through_outages(act: Callable[[], Awaitable[T]]) -> T:
    deadline, pausing = time.monotonic() + OUTAGE_SECONDS, pauses()
    while True:
        try:
            return await act()
        except RemoteError:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(next(pausing))
