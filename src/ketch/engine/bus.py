"""The event stream. It runs whether or not anyone listens."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator

from ketch.engine.events import Event

KEPT_EVENTS = 50_000


class EventBus:
    def __init__(self) -> None:
        self.last_seq = 0
        self._kept: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self._changed = asyncio.Event()
        self._closed = False

    def emit(self, event: Event) -> None:
        self.last_seq += 1
        event.seq = self.last_seq
        self._kept.append(event)
        self._changed.set()

    def close(self) -> None:
        self._closed = True
        self._changed.set()

    async def follow(self, after: int) -> AsyncGenerator[Event]:
        """Each kept event with a higher sequence number, then new ones until the bus closes."""
        while True:
            behind = min(self.last_seq - after, len(self._kept))
            if behind > 0:
                event = self._kept[-behind]
                after = event.seq
                yield event
            elif self._closed:
                return
            else:
                self._changed.clear()
                await self._changed.wait()
