import asyncio
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from ketch.engine.entries import Entry, State, turn_starts
from ketch.engine.features import add_commands, promise_tools
from ketch.engine.runtime import Runtime
from ketch.features.memory import places

if TYPE_CHECKING:
    from ketch.features.memory.keeper import Keeper

EXTRACT_AFTER_TURNS = 4
EXTRACTED_KEY = "memory.extracted"
_TOLD_KEY = "memory.told"


async def start(runtime: Runtime) -> None:
    if runtime.persona.is_worker and runtime.persona.folder is None:
        return  # a throw-away agent has no memory
    if runtime.persona.program is not None:
        return  # it has its own, and ketch has no model to extract any with
    memory = Memory(runtime)
    hints = {"Memory": "save the user's corrections for later sessions", "Recall": ""}
    promise_tools(runtime, "ketch.features.memory.tools", hints, memory)
    add_commands(runtime, "ketch.features.memory.commands", memory)
    runtime.seams.turn_openers.append(memory.open_turn)
    runtime.seams.turn_closers.append(memory.extract_if_due)
    runtime.cleanup.push_async_callback(memory.stop_extracting)


def extracted_until(entries: Sequence[Entry]) -> int:
    """An undo does not move it back, or a memory that was rejected would be saved again."""
    marks = (each for each in reversed(entries) if isinstance(each, State))
    return next((int(each.value) for each in marks if each.key == EXTRACTED_KEY), 0)


class Memory:
    """While there is none, and nothing to extract, no more of its code is loaded."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._extracting: asyncio.Task[None] | None = None
        # After a failure, the next try waits for four more turns, and then covers all.
        self._tried_until = 0

    @cached_property
    def keeper(self) -> "Keeper":
        from ketch.features.memory.keeper import Keeper

        return Keeper(self._runtime)

    async def open_turn(self) -> None:
        """The index is told once, and again for another agent, which has its own memories."""
        runtime = self._runtime
        if runtime.conversation.recall(_TOLD_KEY, str) != runtime.persona.name:
            if await asyncio.to_thread(places.any_exist, runtime.config, runtime.persona):
                await self.keeper.tell_index()
            runtime.remember_with_note(_TOLD_KEY, runtime.persona.name)
        self.extract_if_due()  # what an exit cut short

    def extract_if_due(self) -> None:
        runtime, settings = self._runtime, self._runtime.settings
        # A model on this machine does one thing at a time, and would keep the next turn waiting.
        is_shared = runtime.lean or runtime.endpoint.preset.is_self_hosted
        is_running = self._extracting is not None and not self._extracting.done()
        if not runtime.config.may_learn or (is_shared and not settings.small_model) or is_running:
            return
        if runtime.persona.is_worker:  # what it is told comes from agents, and not from the person
            return
        entries = runtime.conversation.entries
        done = max(extracted_until(entries), self._tried_until)
        if sum(at >= done for at in turn_starts(entries)) >= EXTRACT_AFTER_TURNS:
            self._tried_until = len(entries)
            self._extracting = asyncio.create_task(self._extract(len(entries)))

    async def stop_extracting(self) -> None:
        if self._extracting is not None:
            self._extracting.cancel()
            await asyncio.wait([self._extracting])

    async def _extract(self, end: int) -> None:
        module = await asyncio.to_thread(import_module, "ketch.features.memory.extraction")
        await module.in_background(self.keeper, end)
