"""Take away what a lead's agents have left in the repository, as far as nothing is lost."""

import asyncio

from ketch.config.paths import Paths
from ketch.engine import git
from ketch.engine.workspace import Workspace
from ketch.engine.worktrees import Worktree
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import Agent
from ketch.features.teams.desk import Desk
from ketch.features.teams.git import trees
from ketch.features.teams.git.checkout import Checkout
from ketch.features.teams.git.line import ref_of


async def remove_worktree(
    workspace: Workspace, desk: Desk, agent: Agent, worktree: Worktree, lead: str, now: str = ""
) -> str | None:
    """Returns why it is kept, if it is."""

    def forget(books: Books) -> None:
        stored = books.agents[agent.id]
        stored.worktree, stored.has_unmerged_work, stored.merges = "", False, []

    obstacle = await trees.remove_if_spare(workspace, worktree, agent, lead, now)
    if obstacle is None:
        await desk.change(forget)
    return obstacle


async def remove_lines(workspace: Workspace, paths: Paths, desk: Desk, lead: str) -> None:
    """With the scratch trees for merges, once no agent below the lead needs them."""
    agents = await desk.read(lambda books: books.descendants(lead))
    is_needed = any(each.worktree or not each.is_through for each in agents)
    if is_needed or not git.is_repository(workspace):
        return
    for parent in {each.parent for each in agents}:
        scratch = trees.for_merges(paths, parent)
        if await asyncio.to_thread(scratch.exists):
            await trees.discard(workspace, scratch)
        await Checkout(workspace, paths.project).run("update-ref", "-d", ref_of(parent))
