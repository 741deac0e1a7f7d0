"""The books as people and models are shown them."""

from collections.abc import Sequence

from ketch.config.paths import Paths
from ketch.engine.status import AgentStatus, TaskStatus
from ketch.engine.worktrees import Worktree
from ketch.features.teams.books.board import Task
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import Agent
from ketch.features.teams.receipts import total
from ketch.text import columns, dollars, one_line, well_formed

_COLOURS = ("blue", "green", "magenta", "yellow", "cyan", "red")
_WAITS = {
    "slot": "for a free place (maxAgents)",
    "tasks": "for its tasks' blockers",
    "agents": "for its own agents",
    "user": "for your answer",
    "reply": "for a reply",
    "plan": "for its plan's approval",
}


def agents(books: Books, lead: str, paths: Paths) -> list[AgentStatus]:
    """A member of a deleted team stays while it has work that would be lost."""
    shown = [a for a in books.descendants(lead) if a.worktree or not books.is_disbanded(a)]
    return [of_agent(books, agent, paths) for agent in shown]


def of_agent(books: Books, agent: Agent, paths: Paths) -> AgentStatus:
    worktree = Worktree.named(agent.worktree, paths) if agent.worktree else None
    return AgentStatus(
        session_id=agent.id,
        id=agent.address,
        name=agent.name,
        team=agent.team_name or None,
        type=agent.type,
        model=agent.model,
        colour=_COLOURS[agent.number % len(_COLOURS)],
        status=agent.status,
        detail=_detail(books, agent),
        depth=agent.depth,
        backend=agent.backend,
        cost_usd=total(each.cost_usd for each in (agent, *books.descendants(agent.id))),
        worktree=well_formed(str(worktree.path)) if worktree else None,
        branch=worktree.branch if worktree else None,
        has_unmerged_work=agent.has_unmerged_work,
        receipt=books.latest_receipt(agent),
    )


def tasks(books: Books, session: str, only: Sequence[Task] | None = None) -> list[TaskStatus]:
    board = books.board_of(session)
    listed, blockers = board.all() if only is None else only, board.open_blockers()
    owners = {owner: books.name_of(owner, session) for owner in {t.owner for t in listed} if owner}
    return [
        TaskStatus(
            id=str(task.number),
            subject=task.subject,
            description=task.description,
            active_form=task.active_form,
            status=task.status,
            owner=owners.get(task.owner),
            team=books.teams[task.team].name if task.team else None,
            blocked_by=[str(number) for number in blockers.get(task.number, [])],
            metadata=task.metadata,
        )
        for task in listed
    ]


def agent_table(listed: Sequence[AgentStatus]) -> str:
    rows = [["Agent", "Type", "Status", "Doing", "Cost"]]
    for each in listed:
        remarks = [one_line(each.detail, 60), "not merged" if each.has_unmerged_work else ""]
        doing = "; ".join(filter(None, remarks))
        name = "  " * (each.depth - 1) + each.id
        rows.append([name, each.type, each.status, doing, dollars(each.cost_usd)])
    return columns(rows, left=4)


def _detail(books: Books, agent: Agent) -> str:
    if agent.state == "failed":
        return one_line(agent.error, 200)
    if agent.status == "waiting":
        return _WAITS.get(agent.waits_for, "")
    for task in books.board_of(agent.id).owned(agent.id, "in_progress"):
        return task.active_form or task.subject
    return agent.description if agent.state == "busy" or not agent.team else ""
