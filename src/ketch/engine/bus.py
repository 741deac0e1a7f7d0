"""The event stream. It runs whether or not anyone listens."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator

from ketch.engine.events import Event

KEPT_EVENTS = 50_000


class EventBus:
    def __init__(self, starts_after: int = 0) -> None:
        self.starts_after = self.last_seq = starts_after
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

    def keeps_all_after(self, seq: int) -> bool:
        return 0 <= self.last_seq - seq <= len(self._kept)

    def since(self, after: int, most: int) -> list[Event]:
        """The oldest of the kept events that have a higher sequence number."""
        behind = max(0, min(self.last_seq - after, len(self._kept)))
        return [self._kept[-at] for at in range(behind, max(0, behind - most), -1)]

    async def wait_beyond(self, seq: int) -> bool:
        """False if the bus has closed instead."""
        while self.last_seq <= seq and not self._closed:
            self._changed.clear()
            await self._changed.wait()
        return self.last_seq > seq

    async def follow(self, after: int) -> AsyncGenerator[Event]:
        """Each kept event with a higher sequence number, then new ones until the bus closes."""
        while await self.wait_beyond(after):
            (event,) = self.since(after, 1)
            after = event.seq
            yield event
