from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from ketch.engine.features import add_commands
from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import After
from ketch.features.context import tool
from ketch.features.context.rereads import Rereads
from ketch.llm.messages import Reply

if TYPE_CHECKING:
    from ketch.features.context.planner import Planner

# Below this nothing is cached, and nothing is worth saving.
_SMALL_TOKENS = 2000
# A first request, long with skills and instructions, has nothing to clear or summarise.
_SMALL_FIRST_TOKENS = 16_000


async def start(runtime: Runtime) -> None:
    rereads = Rereads(runtime)
    if runtime.settings.short_rereads:
        runtime.tools.add_after(After.FILTER, rereads.shorten)
    context = Context(runtime, rereads)
    seams = runtime.seams
    seams.request_checks.append(context.before_request)
    seams.reply_watchers.append(context.after_reply)
    seams.stop_checks.append(context.between_tasks)
    seams.make_room = context.after_overflow
    runtime.tools.registry.add(tool.declare(runtime))
    add_commands(runtime, "ketch.features.context.commands", context)


class Context:
    """Stands in for the planner, which a short conversation never loads."""

    def __init__(self, runtime: Runtime, rereads: Rereads) -> None:
        self._runtime = runtime
        self._rereads = rereads
        self._last_used = runtime.conversation.record.updated

    @cached_property
    def planner(self) -> "Planner":
        module = import_module("ketch.features.context.planner")
        planner: Planner = module.Planner(self._runtime, self._rereads, self._last_used)
        return planner

    async def before_request(self) -> None:
        if self._is_needed():
            await self.planner.before_request()

    def after_reply(self, reply: Reply) -> None:
        if self._is_needed():
            self.planner.after_reply(reply)
        self._last_used = self._runtime.conversation.record.updated

    async def between_tasks(self) -> None:
        if self._is_needed():
            self.planner.between_tasks()

    async def after_overflow(self, complaint: str, attempt: int) -> None:
        await self.planner.after_overflow(complaint, attempt)

    def _is_needed(self) -> bool:
        if self._runtime.persona.program is not None:  # which keeps its own context
            return False
        view = self._runtime.conversation.view
        small = _SMALL_TOKENS if view.last_reply else _SMALL_FIRST_TOKENS
        window = self._runtime.endpoint.info.window or 2 * small
        is_small = view.tokens() < min(small, window / 2)
        return "planner" in vars(self) or not is_small
