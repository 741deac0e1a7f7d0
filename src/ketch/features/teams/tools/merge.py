"""MergeWork. The merge is tried before the call is judged, so that its files are judged too."""

from pathlib import Path

import msgspec

from ketch.config.paths import absolute
from ketch.engine.toolpath import Before
from ketch.engine.tools import Access, Invocation, Parameters, ToolResult
from ketch.engine.worktrees import Worktree
from ketch.errors import ToolError
from ketch.features.teams.books import addresses
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.books.records import Agent
from ketch.features.teams.feature import Teams
from ketch.features.teams.git import trees
from ketch.features.teams.git.merging import Merger, Trial
from ketch.features.teams.tools.refusals import as_tool_errors
from ketch.text import counted, well_formed

NAME = "MergeWork"
_NAMED_FILES = 20


class MergeParameters(Parameters, frozen=True):
    name: str


class _Pending(msgspec.Struct, frozen=True):
    given: MergeParameters
    agent: Agent
    merger: Merger
    trial: Trial


class MergeWork:
    def __init__(self, teams: Teams) -> None:
        self._teams = teams
        self._runtime = teams.runtime
        # Calls that change something run one at a time.
        self._pending: _Pending | None = None
        self._runtime.tools.add_before(Before.EXPAND, self._try_out)
        self._runtime.tools.add_before(Before.PERMISSION, self._cover_whole_tree)

    async def preview(self, _given: MergeParameters, _call: Invocation) -> str:
        return self._runtime.secrets.redact(self._pending.trial.diff) if self._pending else ""

    async def run(self, given: MergeParameters, _call: Invocation) -> ToolResult:
        pending, self._pending = self._pending, None
        if pending is None or pending.given != given:
            raise ToolError("A hook changed the name after the merge was tried. Call it again.")
        with as_tool_errors():
            return await self._merge(pending.agent, pending.merger, pending.trial)

    async def _try_out(self, call: Invocation) -> None:
        if call.tool.name != NAME:
            return
        crew = await self._teams.crew()
        agents = await crew.descendants()
        agent = addresses.among(agents, call.arguments.name)
        if not agent.worktree:
            raise ToolError(f"{agent.name} has no worktree, so there is nothing to merge.")
        merger = Merger(self._runtime, crew.line)
        with as_tool_errors():
            trial = await merger.try_out(agent, {name for a in agents for name in a.conflicts})
        self._pending = _Pending(call.arguments, agent, merger, trial)
        if trial.conflicts or not trial.changes:  # at most, mail is sent
            call.tool = msgspec.structs.replace(call.tool, internal=True)
        else:
            writes = [self._path_of(change.name) for change in trial.changes]
            call.access = Access(call.access.summary, writes=writes)

    async def _cover_whole_tree(self, call: Invocation) -> None:
        """For undo it is like a command, as it may change any number of files."""
        if call.tool.name == NAME:
            call.named_paths, call.access = call.access.writes, Access(call.access.summary)

    def _path_of(self, name: str) -> Path:
        path = self._runtime.workspace.root / name
        return absolute(path.parent) / path.name  # a link is replaced, and not written through

    async def _merge(self, agent: Agent, merger: Merger, trial: Trial) -> ToolResult:
        await merger.commit_work()
        if trial.conflicts:
            files = _listed(trial.conflicts)
            problem = f"Your work conflicts with your lead's files, in: {files}."
            return await self._send_back(agent, trial, f"there are conflicts in {files}", problem)
        ran, failures = await merger.check(trial) if trial.changes else ([], [])
        for failure in failures:
            if failure.could_not_start:
                raise ToolError(f"Nothing is merged, as a check could not be run. {failure}")
        if failures:
            report = "\n\n".join(map(str, failures))
            problem = f"With your work merged into your lead's files, the check {report}"
            return await self._send_back(agent, trial, f"the check {report}", problem)
        await merger.apply(trial)
        remark = await self._remark_on_rest(agent)
        await self._note_merged(agent, trial)
        if not trial.changes:
            return ToolResult(f"Your files have all of {agent.name}'s commits already.{remark}")
        return ToolResult(_merged(agent, trial, ran) + remark, diff=trial.diff or None)

    async def _remark_on_rest(self, agent: Agent) -> str:
        if agent.state == "busy":
            return ""
        worktree = Worktree.named(agent.worktree, self._runtime.config.paths)
        rest = await trees.left_out(self._runtime.workspace, worktree)
        return f" Not all of its worktree is in git: {rest}." if rest else ""

    async def _send_back(self, agent: Agent, trial: Trial, why: str, problem: str) -> ToolResult:
        crew = await self._teams.crew()
        advice = "Your lead's files are now in your worktree. Mend it there, and end your reply."
        letter = Letter("merge_problem", "Its work could not be merged", f"{problem}\n{advice}")
        letter.commits = [trial.before]

        def post(books: Books) -> None:
            now = books.agents[agent.id]
            if books.is_disbanded(now):
                now.team = now.team_name = ""  # it comes back by itself, for this alone
            now.state = "idle" if now.state == "shut down" else now.state
            books.post(crew.id, now.id, letter)

        await crew.desk.change(post)
        outlook = f"It has gone back to {agent.name}. When its mail comes, merge again."
        return ToolResult(f"Nothing is merged: {why}\n{outlook}", is_error=True)

    async def _note_merged(self, named: Agent, trial: Trial) -> None:
        """It may have brought along the work of those that it built on."""
        crew = await self._teams.crew()
        checkout, tips = crew.line.checkout, {named.id: trial.theirs}
        for agent in await crew.descendants():
            is_other = agent.id != named.id and agent.has_unmerged_work
            if is_other and not await checkout.has_own_commits(agent.tip, trial.after):
                tips[agent.id] = agent.tip

        def note(books: Books) -> None:
            for agent_id, tip in tips.items():
                agent = books.agents[agent_id]
                if agent.state != "busy":
                    agent.tip = tip
                if agent.tip == tip:  # a busy one may have committed more since
                    agent.has_unmerged_work = False
                if trial.changes:
                    agent.merges += [(trial.before, trial.after)]

        await crew.desk.change(note)
        for agent_id in tips:
            await crew.supervisor.tidy(agent_id)


def _merged(agent: Agent, trial: Trial, checks: list[str]) -> str:
    names = [change.name for change in trial.changes if not change.is_submodule]
    checked = f"Passed: {', '.join(checks)}." if checks else "No stop sensor checked it."
    text = f"Merged {counted(len(names), 'file')} from {agent.name}: {_listed(names)}. {checked}"
    if left := [change.name for change in trial.changes if change.is_submodule]:
        text += f" Submodules are left as they were: {_listed(left)}."
    return text


def _listed(names: list[str]) -> str:
    more = f", and {len(names) - _NAMED_FILES} more" if len(names) > _NAMED_FILES else ""
    return well_formed(", ".join(names[:_NAMED_FILES]) + more)
