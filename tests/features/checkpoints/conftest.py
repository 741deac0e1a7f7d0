import asyncio
import os
import stat
import subprocess
from pathlib import Path

import pytest

from ketch.config.paths import Paths
from ketch.engine import entries
from ketch.engine.conversation import Conversation
from ketch.features.checkpoints.contents import Blobs
from ketch.features.checkpoints.undo import Undoer
from ketch.store.ledger import Ledger


class Past:
    """Undo and redo in this process, which is much faster than starting the command."""

    def __init__(self, agent):
        self.root = agent.project

    def undo(self, meanwhile=lambda: None):
        return asyncio.run(self._go(Undoer.plan_undo, meanwhile))

    def redo(self):
        return asyncio.run(self._go(Undoer.plan_redo))

    def rewind(self, turn, **scope):
        return asyncio.run(self._go(lambda undoer: undoer.plan_rewind(turn, **scope)))

    def tree(self, top=None):
        """Each path but git's own: None for a folder, a link's target, or a mode and bytes."""
        top, found = top or self.root, {}
        for folder, folders, files in os.walk(top):
            folders[:] = [name for name in folders if name != ".git"]
            for path in (Path(folder, name) for name in folders + files):
                found[str(path.relative_to(top))] = _state(path)
        return found

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True)

    async def _go(self, plan, meanwhile=lambda: None):
        paths = Paths.discover(self.root, os.environ)
        async with Ledger.open(paths.ledger) as ledger:
            record = await ledger.latest(paths.project)
            async with ledger.writer(record) as writer:
                stored = [entries.decode(entry.body) for entry in await ledger.entries(record.id)]
                blobs = Blobs(paths.checkpoints, [record.id])
                undoer = Undoer(Conversation(writer, stored), paths.project, blobs)
                undo = await plan(undoer)
                meanwhile()
                await undoer.carry_out(undo)
                return undo


def _state(path):
    if path.is_symlink():
        return str(path.readlink())
    return None if path.is_dir() else (stat.S_IMODE(path.stat().st_mode), path.read_bytes())


@pytest.fixture
def past(agent):
    return Past(agent)
