"""An agent's own worktree, as that agent keeps it."""

import asyncio
from collections.abc import Sequence

from ketch.config.settings import READING_MODES
from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import Before
from ketch.engine.tools import Invocation
from ketch.engine.worktrees import Worktree
from ketch.errors import ToolError
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import Agent
from ketch.features.teams.desk import Desk
from ketch.features.teams.feature import is_stand_in
from ketch.features.teams.git import trees
from ketch.features.teams.git.checkout import Checkout, Conflicts
from ketch.features.teams.git.line import ref_of
from ketch.text import one_line, well_formed

_NAMED_CONFLICTS = 30


class OwnTree:
    def __init__(self, runtime: Runtime, desk: Desk, parent: str) -> None:
        self._runtime = runtime
        self._desk = desk
        self._line = ref_of(parent)
        self._worktree: Worktree | None = None
        self._left = runtime.workspace.root
        self._is_supplied = False
        runtime.tools.add_before(Before.EXPAND, self._keep_writes_inside)

    @property
    def _checkout(self) -> Checkout:
        return Checkout(self._runtime.workspace, self._runtime.workspace.root)

    async def enter(self, me: Agent, must: bool = False) -> None:
        """If it is to have one. It is made from its lead's files the first time."""
        runtime = self._runtime
        if self._worktree is None and (must or me.is_isolated or me.worktree):
            await self._move_into(Worktree.named(trees.name_for(me), runtime.config.paths), me)
        if is_stand_in(runtime):
            return  # its commands run elsewhere
        # Setting it up runs the project's code, which one that only plans may not.
        if self._worktree and not self._is_supplied and runtime.mode not in READING_MODES:
            await trees.supply(runtime, self._worktree)
            self._is_supplied = True
            await self._desk.change(lambda books: setattr(self._me(books), "is_supplied", True))

    async def bring_in(self, me: Agent, commits: Sequence[str]) -> str:
        """Its lead's latest files, and these commits. Returns what the model must know of that."""
        was_outside = self._worktree is None
        # Even one that only reads must see them.
        lacking = [
            each for each in commits if await self._checkout.has_own_commits(each, self._line)
        ]
        await self.enter(me, must=bool(lacking))
        if self._worktree is None:
            return ""
        news = [f"You now work in the worktree {self._worktree.path}."] if was_outside else []
        checkout = self._checkout
        for commit in [await checkout.commit_named(self._line), *commits]:
            if commit and not await checkout.includes("HEAD", commit):
                own = await checkout.commit_all(f"{me.address}: work so far")
                conflicts = await checkout.merge(commit, "the team's work")
                news += await self._note_conflicts(conflicts, own)
        return " ".join(news)

    async def commit(self, subject: str) -> None:
        """All that it has done so far, for tasks that depend on it and for its lead to merge."""
        if self._worktree is None:
            return
        checkout = self._checkout
        tip = await checkout.commit_all(one_line(subject.replace("\0", ""), 72) or "Work")
        is_ahead = await checkout.has_own_commits(tip, self._line)

        def note(books: Books) -> None:
            me = self._me(books)
            me.tip, me.has_unmerged_work = tip, is_ahead and me.is_isolated

        await self._desk.change(note)

    async def _move_into(self, worktree: Worktree, me: Agent) -> None:
        runtime, workspace = self._runtime, self._runtime.workspace
        is_there = bool(me.worktree) and await asyncio.to_thread(worktree.exists)
        if is_there:
            await Checkout(workspace, worktree.path).drop_stale_lock()
        elif me.worktree:
            await trees.restore(workspace, worktree)
        else:
            base = await self._checkout.commit_named(self._line)
            base = base or await self._checkout.commit_named("HEAD")
            await trees.create(workspace, worktree, base)
        self._is_supplied = is_there and me.is_supplied

        def note(books: Books) -> None:
            now = self._me(books)
            now.worktree, now.is_supplied = worktree.name, self._is_supplied
            now.is_isolated |= now.may_write

        await self._desk.change(note)
        self._left, self._worktree = workspace.root, worktree
        await runtime.move_to(worktree.path)
        start = worktree.path / runtime.config.paths.cwd.relative_to(worktree.origin)
        workspace.cwd = start if await asyncio.to_thread(start.is_dir) else worktree.path
        if not is_there:
            await runtime.announce("WorktreeCreate", worktree.hook_details)

    async def _note_conflicts(self, conflicts: Conflicts, own: str) -> list[str]:
        def note(books: Books) -> None:
            self._me(books).conflicts = sorted({*self._me(books).conflicts, *marked})

        marked, news = [well_formed(name) for name in conflicts.marked], []
        if marked:
            await self._desk.change(note)
            news.append(
                f"The team's changes were merged into your worktree, and conflict in: "
                f"{', '.join(marked[:_NAMED_CONFLICTS])}. "
                "Edit each so that both sides' intent holds and no conflict marker is left."
            )
        if conflicts.replaced:
            news.append(
                f"These could not be merged, and are now as the team has them: "
                f"{', '.join(conflicts.replaced[:_NAMED_CONFLICTS])}. "
                f"Yours are in the commit {own[:12]}. Make your change again if it still applies."
            )
        return news

    async def _keep_writes_inside(self, call: Invocation) -> None:
        """A task may name a file by its path in the lead's tree."""
        if self._worktree is None:
            return
        for path in call.access.writes:
            for tree in (self._left, self._worktree.origin):
                if path.is_relative_to(tree) and not self._runtime.workspace.contains(path):
                    own = self._worktree.path / path.relative_to(tree)
                    raise ToolError(f"That is your lead's file. Change your own: {own}")

    def _me(self, books: Books) -> Agent:
        return books.agents[self._runtime.conversation.id]
