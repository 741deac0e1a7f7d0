"""Call a function that the library's user gave, whether it is async or blocks."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any


async def call_user_function(function: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
    if inspect.iscoroutinefunction(function):
        return await function(*given, **named)
    value = await asyncio.to_thread(function, *given, **named)
    # A plain decorator or a lambda can hide an async function.
    return await value if inspect.isawaitable(value) else value
