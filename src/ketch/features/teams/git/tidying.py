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
    workspace: Workspace, desk: Desk, agent: Agent, worktree: Worktree
) -> str | None:
    """Returns why it is kept, if it is."""

    def forget(books: Books) -> None:
        books.agents[agent.id].worktree, books.agents[agent.id].has_unmerged_work = "", False

    obstacle = await trees.remove_if_spare(workspace, worktree, agent.parent)
    if obstacle is None:
        await desk.change(forget)
    return obstacle


async def remove_line(workspace: Workspace, paths: Paths, desk: Desk, lead: str) -> None:
    """And the scratch tree for merges, once no agent needs either."""
    children = await desk.read(lambda books: books.children(lead))
    is_needed = any(each.worktree or not each.is_through for each in children)
    if is_needed or not children or not git.is_repository(workspace):
        return
    scratch = trees.for_merges(paths, lead)
    if await asyncio.to_thread(scratch.exists):
        await trees.discard(workspace, scratch)
    await Checkout(workspace, paths.project).run("update-ref", "-d", ref_of(lead))
