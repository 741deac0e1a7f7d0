"""Run blocking work in a thread that shows its progress, and stops when it is cancelled."""

import asyncio
import threading
from collections.abc import Callable
from typing import TypeVar

from ketch.engine.bus import EventBus
from ketch.engine.events import Progress
from ketch.features.data.source import StoppedError

T = TypeVar("T")
_STEP_BYTES = 4_000_000


class Watch:
    def __init__(self, show: Callable[[int, int], None] | None = None) -> None:
        self.stop = threading.Event()
        self.total = 0
        self._show = show
        self._done = 0
        self._shown = 0

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise StoppedError

    def advance(self, size: int) -> None:
        self.check_stop()
        self._done += size
        if self._show and self._done - self._shown >= _STEP_BYTES and self._done < self.total:
            self._shown = self._done
            self._show(self._done, self.total)

    def finish(self) -> None:
        if self._show and self._shown:
            self._show(self.total, self.total)


async def watched(bus: EventBus, label: str, work: Callable[[Watch], T]) -> T:
    loop = asyncio.get_running_loop()

    def show(done: int, total: int) -> None:
        loop.call_soon_threadsafe(bus.emit, Progress(label, done, total))

    watch = Watch(show)
    try:
        result = await asyncio.to_thread(work, watch)
        watch.finish()
        return result
    finally:
        watch.stop.set()
