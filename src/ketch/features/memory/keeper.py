"""A session's way to its memories, off the event loop."""

import asyncio
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

from ketch.engine.runtime import Runtime
from ketch.errors import KetchError
from ketch.features.memory import showing
from ketch.features.memory.files import Stored
from ketch.features.memory.store import Store

T = TypeVar("T")
LEAN_INDEX_BYTES = 500


class Keeper:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._warn_once = cache(runtime.warn)
        self._numbered: tuple[object, dict[Path, list[str]]] = (None, {})

    def as_numbered(self, stored: Stored) -> list[str]:
        """Its facts before this reply's first change, which is how all its calls count them."""
        reply = self.runtime.conversation.view.last_reply
        if self._numbered[0] is not reply:
            self._numbered = (reply, {})
        return self._numbered[1].setdefault(stored.path, stored.entry.facts)

    async def with_store(self, work: Callable[[Store], T]) -> T:
        """Each broken file that it comes across is named, once."""
        runtime = self.runtime

        def in_thread() -> tuple[T, list[str]]:
            store = Store(runtime.config, runtime.workspace, runtime.persona)
            return work(store), store.problems

        result, problems = await asyncio.to_thread(in_thread)
        for problem in problems:
            self._warn_once(runtime.secrets.redact(problem))
        return result

    async def tell_index(self) -> None:
        runtime = self.runtime

        def written(store: Store) -> str:
            newest, total = store.newest(showing.MAX_INDEX_LINES)
            text = showing.index_of(newest, total, LEAN_INDEX_BYTES if runtime.lean else None)
            return runtime.secrets.redact(text) if newest else ""

        try:
            if text := await self.with_store(written):
                runtime.tell_model(text, topic="memory")
        except KetchError as error:
            runtime.warn(f"The memory is left out. {error}")
