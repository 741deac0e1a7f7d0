"""Tell an agent where it stands: at its start, and again once its history has been cut."""

from ketch.config.paths import Paths
from ketch.engine.entries import Note, State
from ketch.engine.runtime import Runtime
from ketch.features.teams import overview, scratch
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import Agent, Team
from ketch.features.teams.desk import Desk
from ketch.features.teams.inbox import as_plain_text
from ketch.text import well_formed

_TOLD = State("teams.told", True, is_volatile=True)
_LISTED_TASKS = 100


class Standing:
    def __init__(self, runtime: Runtime, desk: Desk) -> None:
        self._runtime = runtime
        self._desk = desk
        self._me = runtime.conversation.id

    async def mark_told(self) -> None:
        await self._runtime.conversation.append(_TOLD)

    async def mark_forgotten(self) -> None:
        await self._runtime.conversation.remember(_TOLD.key, False)

    async def restore(self) -> None:
        conversation = self._runtime.conversation
        if not conversation.recall(_TOLD.key, bool):
            text = as_plain_text(await self._desk.read(self._described))
            await conversation.append(*([Note(text)] if text else []), _TOLD)

    def _described(self, books: Books) -> str:
        me, paths = books.agents.get(self._me), self._runtime.config.paths
        lines = [f"You are {me.address}."] if me and me.team else []
        lines += [roster(books, team, paths) for team in books.teams_of(self._me)]
        lone = [a for a in books.children(self._me) if not a.team and not a.is_through]
        lines += [f"Your agent {each.name} is {each.status}." for each in lone]
        if self._runtime.conversation.view.last_reply is not None:
            lines += self._tasks(books, is_lead=books.board_of(self._me).id == self._me)
        return "\n".join(lines)

    def _tasks(self, books: Books, is_lead: bool) -> list[str]:
        tasks = [t for t in books.board_of(self._me).open() if is_lead or t.owner == self._me]
        lines = ["Open tasks:"] if tasks else []
        shown = overview.tasks(books, self._me, tasks[:_LISTED_TASKS])
        for task, status in zip(tasks, shown, strict=False):
            is_at_hand = task.owner == self._me and task.status == "in_progress"
            lines.append(f"{status}\n{task.description}".strip() if is_at_hand else str(status))
        if len(tasks) > _LISTED_TASKS:
            lines.append("TaskList has the rest.")
        return lines


def roster(books: Books, team: Team, paths: Paths) -> str:
    members = ", ".join(map(_member, books.members(team.id))) or "no members yet"
    folder = scratch.folder_of(paths, books.root, team)
    return well_formed(f"Team {team.name}: {members}. Shared folder: {folder}")


def _member(agent: Agent) -> str:
    facts = [agent.type, "" if agent.may_write else "reads only"]
    if agent.has_begun:
        facts.append(agent.status)
    if agent.has_unmerged_work:
        facts.append("not merged")
    return f"{agent.name} ({', '.join(filter(None, facts))})"
