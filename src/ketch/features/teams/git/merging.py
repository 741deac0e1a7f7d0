"""Merge one agent's work in a scratch tree, check it there, and only then touch the lead's."""

import asyncio
from collections.abc import Collection

import msgspec

from ketch.engine import checks
from ketch.engine.checks import Failure
from ketch.engine.events import Notice
from ketch.engine.runtime import Runtime
from ketch.engine.worktrees import Worktree
from ketch.errors import ToolError
from ketch.features.teams.books.records import Agent
from ketch.features.teams.git import applying, trees, unseen
from ketch.features.teams.git.applying import Change
from ketch.features.teams.git.checkout import Checkout, Draft, count_markers
from ketch.features.teams.git.line import Line
from ketch.text import well_formed


class Trial(msgspec.Struct, frozen=True):
    """A merge that is ready in the scratch tree."""

    # The lead's files, the agent's, and both.
    before: str
    theirs: str
    after: str
    changes: list[Change] = []
    conflicts: list[str] = []
    diff: str = ""


class Merger:
    def __init__(self, runtime: Runtime, line: Line) -> None:
        self._runtime = runtime
        self._line = line
        self._worktree = trees.for_merges(runtime.config.paths, runtime.conversation.id)
        self._drafted: tuple[Checkout, Draft] | None = None

    @property
    def _scratch(self) -> Checkout:
        return Checkout(self._runtime.workspace, self._worktree.path)

    async def try_out(self, agent: Agent, once_conflicted: Collection[str]) -> Trial:
        theirs, before = await self._work_of(agent), await self._line.advance()
        lead, conflicts = self._line.checkout, []
        if not await lead.includes(before, theirs):
            scratch = await self._scratch_at(before)
            found = await scratch.merge(theirs, agent.address)
            conflicts = [*found.marked, *found.replaced]
        elif lost := await lead.taken_back(agent.merges, before):
            scratch = await self._scratch_at(before)
            await scratch.restore(agent.merges[-1][1], lost)
            await scratch.commit_all(f"{agent.address}: again")
        else:
            return Trial(before, theirs, before)
        after = await scratch.commit_named("HEAD")
        changes = applying.changes_in(await scratch.names("diff-tree", "-r", "-z", before, after))
        suspects = [each.name for each in changes if well_formed(each.name) in once_conflicted]
        conflicts = conflicts or await asyncio.to_thread(self._still_marked, suspects)
        return Trial(before, theirs, after, changes, conflicts, await scratch.diff(before, after))

    async def commit_work(self) -> None:
        """In the agent's worktree, which is left as it is until the merge has been allowed."""
        if self._drafted is None:
            return
        checkout, draft = self._drafted
        if await asyncio.to_thread(checkout.folder.exists) and await checkout.is_still_at(draft):
            await checkout.adopt(draft)

    async def check(self, trial: Trial) -> tuple[list[str], list[Failure]]:
        """The names of the stop sensors that were due, and how they failed."""
        runtime, root = self._runtime, self._worktree.path
        changed = [root / change.name for change in trial.changes]
        ran: list[str] = []
        failures: list[Failure] = []
        for sensor in (each for each in runtime.settings.sensors if each.on == "stop"):
            files = checks.matching(sensor, changed, root)
            present = [file for file in files if file.is_file()]
            if present if checks.names_files(sensor) else files:
                if not ran:
                    await trees.supply(runtime, self._worktree)
                ran.append(sensor.name)
                runtime.bus.emit(Notice(f"Checking the merge: {sensor.name}"))
                failures += filter(None, [await checks.run(runtime, sensor, present, root=root)])
        return ran, failures

    async def apply(self, trial: Trial) -> None:
        lead = self._line.checkout
        now = await lead.snapshot([trial.before], "ketch: the lead's files")
        changes = [each for each in trial.changes if not each.is_submodule]
        moved = set(await lead.changed(trial.before, now)) & {each.name for each in changes}
        if moved:
            raise ToolError(f"Nothing is merged: {min(moved)} changed meanwhile. Merge again.")
        scratch = await self._scratch_at(trial.before)
        edited = await asyncio.to_thread(unseen.find, changes, scratch.folder, lead.folder)
        await self._scratch_at(trial.after)
        for name, old in edited.items():
            await unseen.carry_over(name, old, lead, scratch)
        # Shielded, as the line must tell the truth about files that have been written.
        await asyncio.shield(self._write(trial, changes, scratch))

    def _still_marked(self, names: list[str]) -> list[str]:
        merged, leads = self._worktree.path, self._runtime.workspace.root
        return [
            name for name in names if count_markers(merged / name) > count_markers(leads / name)
        ]

    async def _write(self, trial: Trial, changes: list[Change], scratch: Checkout) -> None:
        root = self._runtime.workspace.root
        await asyncio.to_thread(applying.apply, changes, scratch.folder, root)
        await self._line.record_merge(trial.after)

    async def _work_of(self, agent: Agent) -> str:
        if agent.state == "busy":
            if not agent.has_unmerged_work:
                raise ToolError(
                    f"{agent.name} is still working. Its mail will say when it is done."
                )
            return agent.tip
        worktree = Worktree.named(agent.worktree, self._runtime.config.paths)
        if await asyncio.to_thread(worktree.exists):
            checkout = Checkout(self._runtime.workspace, worktree.path)
            draft = await checkout.draft(f"{agent.address}: work so far")
            self._drafted = (checkout, draft)
            return draft.commit
        tip = await self._line.checkout.commit_named(f"refs/heads/{worktree.branch}")
        if not tip:
            raise ToolError(f"{agent.name}'s worktree and its branch have been deleted.")
        return tip

    async def _scratch_at(self, commit: str) -> Checkout:
        """It is kept between merges, so that what is installed in it is too."""
        if await asyncio.to_thread(self._worktree.exists):
            await self._scratch.run("reset", "--quiet", "--hard", commit, "--")
            await self._scratch.run("clean", "--quiet", "--force", "-d")
        else:
            await trees.create(self._runtime.workspace, self._worktree, commit)
        return self._scratch
