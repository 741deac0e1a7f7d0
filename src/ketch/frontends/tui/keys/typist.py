"""Whether the person is in the middle of typing.

A dialog that comes up by itself takes no keys meanwhile: they were meant for something else.
"""

import asyncio
from collections.abc import Callable

_PAUSE_SECONDS = 0.7


class Typist:
    def __init__(self, on_pause: Callable[[], object]) -> None:
        self._on_pause = on_pause
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_busy(self) -> bool:
        return self._timer is not None

    def note_key(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self.stop)

    def stop(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
            self._on_pause()
