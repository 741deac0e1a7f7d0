"""Who does a job, and why they have not. It all works on the books, within one transaction."""

from collections.abc import Sequence

import msgspec

from ketch.features.teams.books import endings, hiring
from ketch.features.teams.books.board import Task
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import Agent
from ketch.store.ledger import new_id

PURPOSE = "harness"
_AGENTS = "agents"
_UNAPPROVED = (
    "its calls needed approval, and nobody could be asked. "
    "Run it in a terminal, or allow them with --permission-mode or a rule."
)


class Staffing(msgspec.Struct, frozen=True):
    """Who does a job: a new agent like this one, or else those that exist already."""

    like: Agent | None = None
    existing: Sequence[str] = ()
    # With several, it goes to whichever member of this team is free.
    team: str = ""
    retries: int = 1


class Setback(msgspec.Struct, frozen=True):
    """Why a job is not done."""

    cause: str
    may_retry: bool = False
    # Its agent would fare no better with another item.
    ends_agent: bool = False


def pool(books: Books, like: Agent, name: str, size: int, retries: int) -> Staffing:
    """That of an earlier try is kept, less any member that the step no longer describes."""
    earlier = (t for t in books.teams if t.purpose and t.name == name and not t.is_deleted)
    team = next(earlier, None) or hiring.create_team(books, like.parent, name, purpose=PURPOSE)
    members = []
    for member in books.members(team.id):
        if _is_like(member, like):
            members.append(member)
        else:
            endings.shut_down(books, member)
    members += [_hire(books, like, team.id) for _ in range(size - len(members))]
    return Staffing(existing=[each.id for each in members], team=team.id, retries=retries)


def pool_name(step: str, run: int | str) -> str:
    return f"{step}-{run}"


def disband_pools(books: Books, lead: str, run: str) -> None:
    for team in list(books.teams):
        is_pool = team.lead == lead and team.purpose == PURPOSE and not team.is_deleted
        if is_pool and team.name.endswith(pool_name("", run)):
            hiring.delete_team(books, team)


def assign(books: Books, task: Task, staffing: Staffing) -> list[str]:
    """Returns those that may do it. One that has begun it goes on with it."""
    staff = [*staffing.existing] or [_own_agent(books, task, staffing)]
    if task.status == "pending" and task.owner not in staff:
        task.owner, task.team = ("", staffing.team) if staffing.team else (staff[0], "")
    for agent in [task.owner] if task.owner else _unburdened(books, staff):
        revive(books, agent)
    return staff


def revive(books: Books, agent_id: str) -> None:
    agent = books.agents.get(agent_id)
    if agent is not None and agent.is_out and not books.is_disbanded(agent):
        agent.state, agent.deaths = "idle", 0


def setback(books: Books, task: Task, staff: Sequence[str]) -> Setback:
    agents = [books.agents[each] for each in ([task.owner] if task.owner in staff else staff)]
    failed = next((each for each in agents if each.state == "failed"), None)
    if failed is None:
        return Setback("it was stopped, or its task was taken away.", ends_agent=True)
    receipt = books.latest_receipt(failed)
    match receipt.outcome if receipt else "":
        case "needs_approval":
            return Setback(_UNAPPROVED, ends_agent=True)
        case "limit":
            return Setback(failed.error, ends_agent=True)
        case "done":  # its changes were refused, as they would be again
            return Setback(f"{failed.error}.")
        case _:
            return Setback(failed.error, may_retry=True)


def _own_agent(books: Books, task: Task, staffing: Staffing) -> str:
    """That of an earlier try, unless the step now names another agent or model."""
    assert staffing.like is not None
    earlier = (books.agents[each] for each in task.metadata.get(_AGENTS, []))
    agent = next((each for each in earlier if _is_like(each, staffing.like)), None)
    agent = agent or _hire(books, staffing.like)
    task.metadata[_AGENTS] = [agent.id]
    return agent.id


def _unburdened(books: Books, staff: Sequence[str]) -> list[str]:
    """One that has failed at a task is started again only by that task's job, which counts it."""
    return [each for each in staff if not books.board_of(each).owned(each, "pending")]


def _is_like(agent: Agent, like: Agent) -> bool:
    return (agent.type, agent.model) == (like.type, like.model)


def _hire(books: Books, like: Agent, team: str = "") -> Agent:
    taken = {each.name for each in books.children(like.parent)}
    names = (like.name, *(f"{like.name}-{number}" for number in range(2, len(taken) + 2)))
    agent = msgspec.structs.replace(like, id=new_id(), board=books.board_of(like.parent).id)
    agent.name = next(name for name in names if name not in taken)
    hiring.add(books, agent, books.teams[team] if team else None)
    return agent
