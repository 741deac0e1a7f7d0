"""A project's teams, from outside the sessions that lead them."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator
from functools import partial

import msgspec

from ketch.config.layers import Configuration
from ketch.engine.status import AgentStatus, TaskStatus
from ketch.engine.workspace import Workspace
from ketch.engine.worktrees import Worktree
from ketch.errors import UsageError
from ketch.features.teams import overview, scratch
from ketch.features.teams.books import hiring, schema
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import Agent, Team
from ketch.features.teams.desk import Desk
from ketch.features.teams.git import tidying
from ketch.store import lease
from ketch.store.database import Database
from ketch.text import did_you_mean, well_formed

_TAIL_PAUSE_SECONDS = 0.25


class Message(msgspec.Struct, frozen=True):
    id: int
    time: float
    sender: str = msgspec.field(name="from")
    to: str
    kind: str
    summary: str
    text: str
    is_delivered: bool


class TeamReport(msgspec.Struct, frozen=True):
    id: str
    name: str
    description: str
    # The one to resume.
    session_id: str
    is_running: bool
    members: list[AgentStatus]
    tasks: list[TaskStatus]
    messages: list[Message] | msgspec.UnsetType = msgspec.UNSET


class Archive:
    def __init__(self, database: Database, config: Configuration) -> None:
        self._database = database
        self._config = config
        self._paths = config.paths

    async def desks(self) -> list[Desk]:
        """One for each tree of agents in the project, the latest first."""
        await self._database.migrate(schema.OWNER, schema.MIGRATIONS)
        query = (
            "SELECT id FROM sessions WHERE project = ? "
            "AND id IN (SELECT root FROM teams UNION SELECT root FROM agents) ORDER BY updated DESC"
        )
        project = well_formed(str(self._paths.project))
        roots = await self._database.read(lambda db: db.execute(query, (project,)).fetchall())
        most = self._config.settings.max_agents
        return [Desk(self._database, self._paths, root, most) for (root,) in roots]

    async def teams(self) -> list[tuple[Desk, Team]]:
        found = []
        for desk in await self.desks():
            teams = await desk.read(lambda books: list(books.teams))
            found += [(desk, team) for team in reversed(teams) if not team.is_deleted]
        return found

    async def named(self, name: str | None) -> tuple[Desk, Team]:
        """By its name or the start of its id. Of several, or without either, the latest."""
        teams, wanted = await self.teams(), (name or "").lower()
        by_name = [pair for pair in teams if pair[1].name == wanted]
        for pair in by_name or [pair for pair in teams if pair[1].id.startswith(wanted)]:
            return pair
        names = list(dict.fromkeys(team.name for _, team in teams))
        if not names:
            raise UsageError("This project has no team. Start one with `ketch --team`, or /team.")
        hint = did_you_mean(wanted, names) or f" There are: {', '.join(names)}."
        raise UsageError(f"There is no team {name}.{hint}")

    async def report(self, desk: Desk, team: Team, with_messages: bool) -> TeamReport:
        is_running = await self.is_running(desk)

        def read(books: Books) -> TeamReport:
            members = [overview.of_agent(books, a, self._paths) for a in books.members(team.id)]
            tasks = [t for t in books.board_of(team.lead).all() if t.team in (team.id, "")]
            report = TeamReport(
                *(team.id, team.name, team.description, desk.root, is_running),
                members,
                overview.tasks(books, team.lead, tasks),
            )
            if with_messages:
                return msgspec.structs.replace(report, messages=_messages(books, team, 0))
            return report

        return await desk.read(read)

    async def follow(self, desk: Desk, team: Team, latest: int) -> AsyncIterator[Message]:
        """Its latest mail, and then all that comes while any of it runs."""
        after, is_first = 0, True
        while True:
            is_running = await self.is_running(desk)
            messages = await desk.read(partial(_messages, team=team, after=after))
            for message in messages[max(0, len(messages) - latest) :] if is_first else messages:
                yield message
            after, is_first = messages[-1].id if messages else after, False
            if not is_running:
                return
            await asyncio.sleep(_TAIL_PAUSE_SECONDS)

    async def is_running(self, desk: Desk, only_lead: bool = False) -> bool:
        agents = [] if only_lead else await desk.read(lambda books: list(books.agents))

        def is_any_open(db: sqlite3.Connection) -> bool:
            return any(lease.is_in_use(db, each) for each in (desk.root, *(a.id for a in agents)))

        return await self._database.read(is_any_open)

    async def agents(self) -> list[Agent]:
        """The latest last."""
        desks = reversed(await self.desks())
        return [agent for desk in desks for agent in await desk.read(lambda b: list(b.agents))]

    async def clean(self, workspace: Workspace, name: str | None) -> AsyncIterator[str]:
        """Yields what it does. Without a name, it leaves the teams that have work to resume."""
        for desk, team in [await self.named(name)] if name else await self.teams():
            if await self.is_running(desk, only_lead=True):
                yield f"Kept {team.name}: its lead is running."
            elif not name and await desk.read(partial(_is_unfinished, team=team)):
                yield f"Kept {team.name}: it has work left. Resume it, or name it to delete it."
            else:
                await desk.change(partial(hiring.delete_team, team=team))
                kept = await asyncio.to_thread(
                    scratch.remove_if_empty, self._paths, desk.root, team
                )
                yield f"Deleted {team.name}. {kept}".strip()
        for desk in await self.desks():
            if not await self.is_running(desk):
                async for line in self._remove_worktrees(workspace, desk):
                    yield line

    async def _remove_worktrees(self, workspace: Workspace, desk: Desk) -> AsyncIterator[str]:
        agents = await desk.read(lambda books: list(books.agents))
        for agent in agents:
            if agent.worktree and agent.is_through:
                worktree = Worktree.named(agent.worktree, self._paths)
                obstacle = await tidying.remove_worktree(
                    workspace, desk, agent, worktree, desk.root
                )
                kept = f"Kept {worktree.path} ({worktree.branch}): {obstacle}."
                yield well_formed(kept) if obstacle else f"Removed {agent.address}'s worktree."
        await tidying.remove_lines(workspace, self._paths, desk, desk.root)


def _is_unfinished(books: Books, team: Team) -> bool:
    members = books.members(team.id)
    is_at_work = any(each.state in ("busy", "new") or each.has_unmerged_work for each in members)
    return is_at_work or any(t.team == team.id for t in books.board_of(team.lead).open())


def _messages(books: Books, team: Team, after: int) -> list[Message]:
    members = {each.id: each.name for each in books.members(team.id)}

    def name_of(session: str) -> str:
        return members.get(session) or books.name_of(session, next(iter(members)))

    return [
        Message(
            *(letter.position, letter.created, name_of(letter.sender), name_of(letter.recipient)),
            *(letter.kind, letter.summary, letter.text, letter.is_delivered),
        )
        for letter in books.mail.after(after)
        if letter.sender in members or letter.recipient in members
    ]
