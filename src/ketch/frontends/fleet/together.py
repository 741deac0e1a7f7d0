"""Run coroutines side by side, and stop them at a signal."""

import asyncio
import signal
from collections.abc import Callable, Coroutine, Iterable
from typing import Any


async def all_of(coroutines: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The first failure stops the rest, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            for coroutine in coroutines:
                group.create_task(coroutine)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def beside(watch: Coroutine[Any, Any, None], work: Coroutine[Any, Any, None]) -> None:
    """The watch ends with the work, and ends the work if it fails."""
    watching = asyncio.create_task(watch)

    async def work_then_stop() -> None:
        try:
            await work
        finally:
            watching.cancel()

    async def until_stopped() -> None:
        await watching

    await all_of([until_stopped(), work_then_stop()])


def on_signals(stop: Callable[[], object]) -> None:
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            loop.add_signal_handler(number, stop)


async def until_signal(coroutine: Coroutine[Any, Any, None]) -> bool:
    """Whether it got to its end. A second signal does not cut its clean-up short."""
    work = asyncio.create_task(coroutine)
    on_signals(lambda: work.cancelling() or work.cancel())
    await asyncio.wait([work])
    if not work.cancelled():
        work.result()
    return not work.cancelled()
