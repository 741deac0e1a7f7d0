"""What merging an agent's work would bring."""

import asyncio

from ketch.config.paths import Paths
from ketch.engine.workspace import Workspace
from ketch.engine.worktrees import Worktree
from ketch.errors import UsageError
from ketch.features.teams.books.records import Agent
from ketch.features.teams.git.checkout import Checkout
from ketch.features.teams.git.line import ref_of
from ketch.text import well_formed


async def unmerged_diff(workspace: Workspace, paths: Paths, agent: Agent) -> str:
    """Its files as they are this moment, against those that it last shared with its lead."""
    if not agent.worktree:
        raise UsageError(f"{agent.address} has no worktree.")
    worktree = Worktree.named(agent.worktree, paths)
    if await asyncio.to_thread(worktree.exists):
        checkout = Checkout(workspace, worktree.path)
        tip = await checkout.snapshot([await checkout.commit_named("HEAD")], "ketch: preview")
    else:
        checkout, tip = Checkout(workspace, worktree.origin), worktree.branch
    return well_formed(await checkout.diff(f"{ref_of(agent.parent)}...{tip}"))
