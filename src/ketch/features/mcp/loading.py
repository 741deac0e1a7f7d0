"""Import the SDK, which takes over a second, without making anything wait for it."""

import asyncio
import threading
from concurrent.futures import Future
from importlib import import_module

_imports: dict[str, Future[object]] = {}


async def load(module: str) -> None:
    """Import one of this package's modules. The loop's own threads would delay the exit."""
    if module not in _imports:
        outcome = _imports[module] = Future()
        outcome.set_running_or_notify_cancel()  # so that one who stops waiting cannot cancel it
        threading.Thread(target=_import, args=(module, outcome), daemon=True).start()
    await asyncio.wrap_future(_imports[module])


def _import(module: str, outcome: Future[object]) -> None:
    try:
        outcome.set_result(import_module(f"{__package__}.{module}"))
    except Exception as error:  # noqa: BLE001 - raised again in whoever waits
        outcome.set_exception(error)
