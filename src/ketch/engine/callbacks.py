"""Call a function that the library's user gave, whether it is async or blocks."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any


async def call_user_function(function: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
    if inspect.iscoroutinefunction(function):
        return await function(*given, **named)
    value = await _in_own_thread(partial(function, *given, **named))
    # A plain decorator or a lambda can hide an async function.
    return await value if inspect.isawaitable(value) else value


def _in_own_thread(work: Callable[[], Any]) -> "asyncio.Future[Any]":
    """Not in the loop's pool, whose threads an exit waits for: this one may never return."""
    outcome: Future[Any] = Future()
    context = contextvars.copy_context()

    def run() -> None:
        if not outcome.set_running_or_notify_cancel():
            return
        try:
            outcome.set_result(context.run(work))
        except StopIteration as error:  # which an asyncio future cannot hold
            outcome.set_exception(RuntimeError(repr(error)))
        except BaseException as error:  # noqa: BLE001 - its caller gets it
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(outcome)
