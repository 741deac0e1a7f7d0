import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from ketch.engine.events import Notice
from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import After
from ketch.engine.tools import Invocation, ToolResult

if TYPE_CHECKING:
    from ketch.features.filters.stage import Stage

# Up to here, the footer would eat nearly all that a filter could save.
SMALL_OUTPUT = 200


async def start(runtime: Runtime) -> None:
    if runtime.settings.output_filter and not _is_set(runtime, "KETCH_NO_FILTER"):
        runtime.tools.add_after(After.FILTER, _LazyStage(runtime).run)


def _is_set(runtime: Runtime, variable: str) -> bool:
    return runtime.workspace.environ.get(variable, "").lower() not in ("", "0", "false")


class _LazyStage:
    """Keeps the filters unloaded until an output is big enough to need them."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._is_debugging = _is_set(runtime, "KETCH_FILTER_DEBUG")
        self._stage: Stage | None = None

    async def run(self, call: Invocation, result: ToolResult) -> ToolResult:
        if result.raw is None:
            return result
        if len(result.raw.shown) <= SMALL_OUTPUT:
            if self._is_debugging:
                reason = f"an output of {SMALL_OUTPUT} characters or fewer is left alone"
                self._runtime.bus.emit(Notice(f"No filter: {reason}."))
            return result
        if self._stage is None:
            module = await asyncio.to_thread(import_module, "ketch.features.filters.stage")
            self._stage = self._stage or module.Stage(self._runtime, self._is_debugging)
        return await self._stage.run(call, result, result.raw)
