"""The checkpoint stage: bracket each call that may change files."""

import asyncio
from functools import cache, partial

import msgspec

from ketch.engine.events import Notice
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Invocation
from ketch.errors import StorageError
from ketch.features.checkpoints.baseline import Baseline, TooLargeError
from ketch.features.checkpoints.bracket import Bracket
from ketch.features.checkpoints.contents import Blobs
from ketch.features.checkpoints.shadow import Shadow
from ketch.text import one_line, well_formed

_SLOW_SECONDS = 2


def blobs_of(runtime: Runtime) -> Blobs:
    """An agent's go with those of the session whose undo covers it."""
    worker = runtime.launch.worker
    owner = worker.root_id if worker else runtime.conversation.id
    return Blobs(runtime.config.paths.checkpoints, [owner])


class Recorder:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._blobs = blobs_of(runtime)
        self._closing: asyncio.Task[None] | None = None
        self._has_scanned = False
        self._given_up: Exception | None = None
        self._warn_once = cache(runtime.warn)

    async def open(self, call: Invocation) -> None:
        await self.settle()
        bracket = self._bracket(call)
        loop = asyncio.get_running_loop()
        opening = loop.run_in_executor(None, bracket.open, not self._has_scanned)
        patience = Notice("Taking a checkpoint. The first one in a large project takes a while.")
        reminder = loop.call_later(_SLOW_SECONDS, self._runtime.bus.emit, patience)
        try:
            await asyncio.shield(opening)
        except asyncio.CancelledError:
            bracket.abort()
            opening.add_done_callback(lambda _: bracket.release())
            raise
        finally:
            reminder.cancel()
        self._has_scanned |= not call.access.writes and bracket.failure is None
        call.close_bracket = partial(self._close, call, bracket)

    async def settle(self) -> None:
        """Wait for the checkpoint of a cancelled call. Its failure must not end a later turn."""
        try:
            await self._wait_for_record()
        except StorageError:
            self._runtime.warn("A checkpoint could not be stored, so undo will not cover its call.")

    async def _wait_for_record(self) -> None:
        if self._closing is not None:
            closing = self._closing
            await asyncio.wait([closing])
            self._closing = None
            closing.result()

    def _bracket(self, call: Invocation) -> Bracket:
        workspace, paths = self._runtime.workspace, self._runtime.config.paths
        if call.access.writes:
            return Bracket(paths.project, self._blobs, call.access.writes, None)
        named = [p for p in call.named_paths if workspace.contains(p) and ".git" not in p.parts]
        shadow = Shadow(paths.checkpoints, workspace.root)
        baseline = Baseline(shadow, [paths.home, paths.state, paths.checkpoints, paths.models])
        bracket = Bracket(paths.project, self._blobs, named, None if self._given_up else baseline)
        bracket.failure = self._given_up
        bracket.elsewhere = [path for path in call.named_paths if not workspace.contains(path)]
        return bracket

    async def _close(self, call: Invocation, bracket: Bracket) -> None:
        self._closing = asyncio.create_task(self._record(call, bracket))
        task = asyncio.current_task()
        if task is None or not task.cancelling():  # a cancel does not wait for the disk
            await self._wait_for_record()

    async def _record(self, call: Invocation, bracket: Bracket) -> None:
        checkpoint = await asyncio.to_thread(bracket.close, call.id, not call.access.writes)
        what = f"`{one_line(self._runtime.secrets.redact(call.access.summary), 60)}`"
        gaps = list(checkpoint.gaps)
        if call.outlives_result:
            gaps.append(f"what {what} did in the background")
        if bracket.failure is not None:
            gaps.append(f"what {what} did, as its snapshot failed: {bracket.failure}")
            self._report(bracket.failure)
        checkpoint = msgspec.structs.replace(checkpoint, gaps=list(map(well_formed, gaps)))
        await self._runtime.conversation.append(checkpoint)

    def _report(self, failure: Exception) -> None:
        if isinstance(failure, TooLargeError):
            self._given_up = failure
        self._warn_once(f"A snapshot failed, so undo will not cover this call: {failure}")
