"""Clear away what attempts leave on a worker. All that counts of them is in the remote."""

import asyncio
import logging
import os

from ketch.config.layers import Configuration
from ketch.engine.workspace import Workspace
from ketch.engine.worktrees import Worktree
from ketch.errors import KetchError
from ketch.features.fleet.abroad import TREE_PREFIX
from ketch.features.sessions import removal
from ketch.features.teams.git import trees
from ketch.store.ledger import Ledger

log = logging.getLogger(__name__)


async def remove(config: Configuration, ledger: Ledger, session_id: str) -> None:
    """Unless its session is in use."""
    worktree = Worktree.named(TREE_PREFIX + session_id, config.paths)
    try:
        await removal.delete(ledger, config.paths, session_id)
        await trees.discard(Workspace(config, os.environ), worktree)
    except (KetchError, OSError) as error:
        log.warning("%s is left: %s", worktree.path, error)


async def sweep(config: Configuration) -> None:
    """Those of attempts that were killed."""
    folder = Worktree.named("any", config.paths).path.parent
    pattern = TREE_PREFIX + "[0-9a-f]" * 32
    names = await asyncio.to_thread(lambda: [path.name for path in folder.glob(pattern)])
    async with Ledger.open(config.paths.ledger) as ledger:
        for name in names:
            await remove(config, ledger, name.removeprefix(TREE_PREFIX))
