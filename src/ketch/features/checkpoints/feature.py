import asyncio
import logging
from importlib import import_module
from typing import TYPE_CHECKING

from ketch.engine.entries import live_positions
from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import Before
from ketch.engine.tools import Invocation

if TYPE_CHECKING:
    from ketch.features.checkpoints.recorder import Recorder

log = logging.getLogger(__name__)


async def start(runtime: Runtime) -> None:
    if runtime.settings.checkpoints and runtime.settings.session_persist:
        checkpoints = _Checkpoints(runtime)
        runtime.tools.add_before(Before.CHECKPOINT, checkpoints.open_bracket)
        runtime.seams.turn_openers.append(checkpoints.settle)
        runtime.seams.diff_since = checkpoints.diff_since
        runtime.commands.settlers.append(checkpoints.settle)
        runtime.cleanup.push_async_callback(checkpoints.close)


class _Checkpoints:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._recorder: Recorder | None = None

    async def open_bracket(self, call: Invocation) -> None:
        if not call.may_change_files:
            return
        if call.access.is_like_an_edit:
            return  # it makes or removes a whole checkout, which is nothing to undo file by file
        if self._recorder is None:
            module = await asyncio.to_thread(import_module, "ketch.features.checkpoints.recorder")
            self._recorder = module.Recorder(self._runtime)
        await self._recorder.open(call)

    async def settle(self) -> None:
        if self._recorder is not None:
            await self._recorder.settle()

    async def diff_since(self, position: int) -> str:
        from ketch.features.checkpoints import changes
        from ketch.features.checkpoints.recorder import blobs_of

        await self.settle()
        entries = self._runtime.conversation.entries
        recent = [entries[at] for at in live_positions(entries) if at >= position]
        found = await asyncio.to_thread(changes.of, recent, blobs_of(self._runtime))
        workspace, project = self._runtime.workspace, self._runtime.config.paths.project
        return "\n".join(f.diff for f in found if not workspace.hidden_by(project / f.path))

    async def close(self) -> None:
        if self._recorder is None:
            return
        from ketch.features.checkpoints import pruning

        await self._recorder.settle()
        folder, days = self._runtime.config.paths.checkpoints, self._runtime.settings.retention_days
        try:
            await asyncio.to_thread(pruning.prune_daily, folder, days)
        except OSError as error:
            log.warning("Could not prune %s: %s", folder, error)
