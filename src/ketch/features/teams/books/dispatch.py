"""Give work to whoever is free. It ends every transaction, so nobody has to look for work."""

from ketch.features.teams.books.board import Task
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.books.records import Agent


def dispatch(books: Books) -> None:
    # First those in mid-turn, and then those whose conversation is already cached.
    for agent in sorted(books.agents, key=lambda each: (each.state != "busy", not each.has_begun)):
        if agent.state != "busy":
            start_if_due(books, agent)
        elif agent.waits_for == "slot" and has_free_slot(books):
            agent.waits_for = ""


def has_free_slot(books: Books) -> bool:
    return sum(agent.holds_slot for agent in books.agents) < books.max_agents


def start_if_due(books: Books, agent: Agent) -> bool:
    tasks = _due(books, agent)
    if tasks is None:
        if agent.state == "new":
            agent.waits_for = "tasks"
        elif agent.waits_for == "slot":
            agent.waits_for = ""
        return False
    if not has_free_slot(books):
        agent.waits_for = "slot"
        return False
    for task in tasks:
        hand(books, agent, task)
    agent.state, agent.waits_for, agent.has_begun, agent.error = "busy", "", True, ""
    return True


def hand(books: Books, agent: Agent, task: Task, wakes: bool = True) -> None:
    """The claim, and the letter that tells of it, are one commit."""
    board = books.board_of(agent.id)
    task.status, task.owner, task.held_by = "in_progress", agent.id, ""
    board.save(task)
    blockers = board.blockers(task)
    lines = [f"Task {task.number} is yours: {task.subject}", task.description]
    if blockers:
        done = "; ".join(f"{each.number} ({each.subject})" for each in blockers)
        lines.append(f"It builds on these completed tasks: {done}")
    letter = Letter(
        "task_assignment", f"Task {task.number}: {task.subject}", "\n".join(filter(None, lines))
    )
    letter.wakes, letter.task = wakes, task.number
    letter.commits = list(dict.fromkeys(each.commit for each in blockers if each.commit))
    books.post(agent.parent, agent.id, letter)


def _due(books: Books, agent: Agent) -> list[Task] | None:
    """The tasks to start a turn with, or None if there is no reason for one."""
    if agent.state == "shut down":
        return None
    board, has_mail = books.board_of(agent.id), books.mail.would_wake(agent.id)
    if agent.state == "new":
        ready = list(board.ready(agent.id))
        return ready if ready or has_mail or not board.owned(agent.id, "pending") else None
    if has_mail:
        return []
    if agent.state == "failed" or agent.awaits_from or agent.plan_request:
        return None
    task = next(board.ready(agent.id), None) or _unowned(books, agent)
    return [task] if task else None


def _unowned(books: Books, agent: Agent) -> Task | None:
    if not agent.team:
        return None
    # In a team that builds something, a task that is nobody's is taken to need a writer.
    team = [each for each in books.members(agent.team) if each.state != "shut down"]
    if not agent.may_write and any(each.may_write for each in team):
        return None
    board = books.board_of(agent.id)
    fitting = (t for t in board.ready("") if t.team == agent.team and agent.id not in t.declined_by)
    return next(fitting, None)
