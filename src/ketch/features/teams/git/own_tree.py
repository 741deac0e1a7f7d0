"""An agent's own worktree, as that agent keeps it."""

import asyncio
from collections.abc import Sequence

from ketch.engine.runtime import Runtime
from ketch.engine.worktrees import Worktree
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import Agent
from ketch.features.teams.desk import Desk
from ketch.features.teams.git import trees
from ketch.features.teams.git.checkout import Checkout
from ketch.features.teams.git.line import ref_of
from ketch.text import one_line

_NAMED_CONFLICTS = 30


class OwnTree:
    def __init__(self, runtime: Runtime, desk: Desk, parent: str) -> None:
        self._runtime = runtime
        self._desk = desk
        self._line = ref_of(parent)
        self._worktree: Worktree | None = None

    @property
    def _checkout(self) -> Checkout:
        return Checkout(self._runtime.workspace, self._runtime.workspace.root)

    async def enter(self, me: Agent, must: bool = False) -> None:
        """If it is to have one. It is made from its lead's files the first time."""
        if self._worktree is not None or not (must or me.is_isolated or me.worktree):
            return
        runtime = self._runtime
        worktree = Worktree.named(trees.name_for(me), runtime.config.paths)
        if not me.worktree:
            await trees.create(runtime.workspace, worktree, self._line)
            await self._make_ready(worktree)
        elif not await asyncio.to_thread(worktree.exists):
            await trees.restore(runtime.workspace, worktree)
            await self._make_ready(worktree)
        self._worktree = worktree
        await runtime.move_to(worktree.path)

    async def bring_in(self, me: Agent, commits: Sequence[str]) -> str:
        """Its lead's latest files, and these commits. Returns what the model must know of that."""
        was_outside = self._worktree is None
        await self.enter(me, must=bool(commits))  # even one that only reads must see them
        if self._worktree is None:
            return ""
        checkout, conflicts = self._checkout, []
        for commit in [await checkout.commit_named(self._line), *commits]:
            if commit and not await checkout.includes("HEAD", commit):
                await checkout.commit_all(f"{me.address}: work so far")
                conflicts += await checkout.merge(commit, "the team's work")
        news = [f"You now work in the worktree {self._worktree.path}."] if was_outside else []
        if conflicts:
            names = ", ".join(list(dict.fromkeys(conflicts))[:_NAMED_CONFLICTS])
            news.append(
                f"The team's changes were merged into your worktree, and conflict in: {names}. "
                "Edit each so that both sides' intent holds and no conflict marker is left."
            )
        return " ".join(news)

    async def commit(self, subject: str) -> None:
        """All that it has done so far, for tasks that depend on it and for its lead to merge."""
        if self._worktree is None:
            return
        checkout, session = self._checkout, self._runtime.conversation.id
        tip = await checkout.commit_all(one_line(subject.replace("\0", ""), 72) or "Work")
        is_ahead = await checkout.has_own_commits(tip, self._line)

        def note(books: Books) -> None:
            me = books.agents[session]
            me.tip, me.has_unmerged_work = tip, is_ahead and me.is_isolated

        await self._desk.change(note)

    async def _make_ready(self, worktree: Worktree) -> None:
        await trees.supply(self._runtime, worktree)
        await self._runtime.announce("WorktreeCreate", worktree.hook_details)

        def note(books: Books) -> None:
            books.agents[self._runtime.conversation.id].worktree = worktree.name

        await self._desk.change(note)
