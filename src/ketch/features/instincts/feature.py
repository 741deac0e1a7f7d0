import asyncio
import os
from functools import cached_property
from typing import TYPE_CHECKING

from ketch.engine.features import add_commands
from ketch.engine.runtime import Lesson, Runtime
from ketch.engine.toolpath import After
from ketch.engine.tools import Invocation, ToolResult

if TYPE_CHECKING:
    from ketch.features.instincts.watcher import Watcher

FILE_NAME = "instincts.json"


async def start(runtime: Runtime) -> None:
    if runtime.config.bare or runtime.launch.worker:  # its prompts are not the person's
        return
    instincts = _Instincts(runtime)
    runtime.seams.prompt_watchers.append(instincts.on_prompt)
    runtime.seams.learners.append(instincts.learn)
    runtime.seams.unlearners.append(instincts.unlearn)
    runtime.tools.add_after(After.FILTER, instincts.after_call)
    add_commands(runtime, "ketch.features.instincts.commands")


class _Instincts:
    """Its code is loaded at the first failure or follow-up, or if there are instincts."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @cached_property
    def _watcher(self) -> "Watcher":
        from ketch.features.instincts.watcher import Watcher

        return Watcher(self._runtime)

    async def on_prompt(self, text: str) -> None:
        is_follow_up = self._runtime.conversation.view.last_reply is not None
        if is_follow_up or await asyncio.to_thread(self._has_some):
            await self._watcher.on_prompt(text)

    def _has_some(self) -> bool:
        return os.path.lexists(self._runtime.config.paths.project_home() / FILE_NAME)

    async def after_call(self, call: Invocation, result: ToolResult) -> ToolResult:
        if result.is_error or "_watcher" in vars(self):
            await self._watcher.after_call(call, result)
        return result

    async def learn(self, lessons: list[Lesson]) -> list[Lesson]:
        return await self._watcher.learn(lessons)

    async def unlearn(self, lessons: list[Lesson]) -> None:
        await self._watcher.unlearn(lessons)
