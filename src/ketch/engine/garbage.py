"""When ketch's own processes look for garbage. A library's user keeps their own choice."""

import gc
import time

_START_SECONDS = 10
# In new objects.
_WHILE_STARTING, _AFTERWARDS = 50_000, 2000


def spare_the_start() -> None:
    """Imports make no garbage. Later, so rare a look would keep megabytes of it for hours."""
    until = time.monotonic() + _START_SECONDS

    def look_oftener(phase: str, _details: object) -> None:
        if phase == "stop" and time.monotonic() >= until:
            gc.set_threshold(_AFTERWARDS)
            gc.callbacks.remove(look_oftener)

    gc.set_threshold(_WHILE_STARTING)
    gc.callbacks.append(look_oftener)
