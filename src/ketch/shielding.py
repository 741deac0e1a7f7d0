"""Wait so that a cancel is neither lost, nor leaves something half begun."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")


async def within(work: Awaitable[T], seconds: float) -> T:
    """As `asyncio.wait_for`, which in Python 3.11 drops a cancel that comes with the result."""
    async with asyncio.timeout(seconds):
        return await work


async def whole_or_undone(beginning: Awaitable[T], undo: Callable[[T], Awaitable[object]]) -> T:
    """If this is cancelled, `beginning` still runs to its end, and `undo` is given its result.

    It is for starting a process. Cancelled in mid-start, asyncio would kill only the leader, and
    then wait for the pipes that its children hold.
    """
    task = asyncio.ensure_future(beginning)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        undoing = asyncio.ensure_future(_undo(task, undo))
        await asyncio.shield(undoing)  # from a second cancel
        raise


async def _undo(task: "asyncio.Future[T]", undo: Callable[[T], Awaitable[object]]) -> None:
    await asyncio.wait([task])
    if not task.cancelled() and task.exception() is None:
        await undo(task.result())
