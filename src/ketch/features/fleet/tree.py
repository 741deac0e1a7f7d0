"""The worktree that a job works in."""

import asyncio
from contextlib import ExitStack
from pathlib import Path

from ketch.config.paths import absolute
from ketch.config.safewrite import write_lock
from ketch.config.settings import READING_MODES
from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import Before
from ketch.engine.tools import Invocation
from ketch.engine.worktrees import Worktree, remove_folder
from ketch.errors import ToolError
from ketch.features.teams.git import trees
from ketch.features.teams.git.checkout import Checkout


class JobTree:
    def __init__(self, runtime: Runtime, name: str) -> None:
        self._runtime = runtime
        self.worktree = Worktree.named(name, runtime.config.paths)
        self.checkout = Checkout(runtime.workspace, self.worktree.path)
        self.origin = Checkout(runtime.workspace, self.worktree.origin)
        self._is_new = self._is_supplied = False

    async def create(self, commit: str) -> None:
        await trees.create(self._runtime.workspace, self.worktree, commit)
        self._is_new = True

    async def enter(self, folder: str) -> None:
        runtime, root = self._runtime, self.worktree.path
        runtime.tools.add_before(Before.EXPAND, self._keep_writes_inside)
        await runtime.move_to(root)
        runtime.workspace.cwd = await asyncio.to_thread(_folder_in, root, folder)
        if self._is_new:
            await runtime.announce("WorktreeCreate", self.worktree.hook_details)

    async def supply(self) -> None:
        """Once. That runs the project's code, which a job that only plans may not."""
        if not self._is_supplied and self._runtime.mode not in READING_MODES:
            await trees.supply(self._runtime, self.worktree)
            self._is_supplied = True

    async def remove_if_spare(self) -> None:
        """Its branch stays. So does a worktree that holds what no commit has."""
        if await trees.left_out(self._runtime.workspace, self.worktree) is not None:
            return
        await self._runtime.announce("WorktreeRemove", self.worktree.hook_details)
        with ExitStack() as held:
            # The lock under which worktrees are made: git fails if it meets half of one.
            await asyncio.to_thread(held.enter_context, write_lock(self.worktree.path))
            await remove_folder(self._runtime.workspace, self.worktree, "--force")

    async def _keep_writes_inside(self, call: Invocation) -> None:
        """A prompt may name a file by its path in the person's tree."""
        origin, root = self.worktree.origin, self.worktree.path
        for path in call.access.writes:
            if path.is_relative_to(origin) and not path.is_relative_to(root):
                own = root / path.relative_to(origin)
                raise ToolError(f"That is in the main checkout. Change your own copy: {own}")


def _folder_in(root: Path, folder: str) -> Path:
    start = absolute(root / folder)
    return start if start.is_relative_to(root) and start.is_dir() else root
