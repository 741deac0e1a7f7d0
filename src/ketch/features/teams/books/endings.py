"""How an agent fails, dies or shuts down, and what becomes of its tasks and its own agents."""

from ketch.engine.status import Receipt
from ketch.features.teams.books import reports
from ketch.features.teams.books.board import Task
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.books.records import KETCH, Agent

MAX_RESTARTS = 2


def fail(books: Books, agent: Agent, error: str, report: str = "") -> None:
    agent.state, agent.error = "failed", error
    abandon_children(books, agent)
    released = _let_go(books, agent)
    # Or what it has not read would start it again at once, and for ever.
    books.mail.quieten(agent.id)
    lines = [f"It failed: {error}", released, f"It last said: {report}" if report else ""]
    lines += [reports.unmerged(books, agent), "A message starts it again."]
    reports.tell_parent(books, agent, Letter("failure", f"Failed: {error}", reports.joined(lines)))


def after_death(books: Books, agent: Agent, cause: str) -> None:
    books.concern_all()
    if agent.state != "busy":
        abandon_children(books, agent)
        return  # it is started again when there is work for it
    books.add_receipt(agent, Receipt(outcome="died", error=cause, cost_usd=None))
    agent.deaths += 1
    if agent.deaths > MAX_RESTARTS:
        fail(books, agent, f"{cause}, {agent.deaths} times in a row")
        return
    agent.waits_for = ""
    tasks = books.board_of(agent.id).owned(agent.id, "in_progress")
    outlook = "It is started again, and goes on where it was."
    if tasks and agent.team:
        outlook = f"{_release(books, agent, tasks)} It is started again when there is work for it."
        agent.state = "idle"
        books.mail.quieten(agent.id)
    letter = Letter("failure", f"Died: {cause}", f"It died: {cause}. {outlook}")
    letter.wakes = not agent.call_id
    books.post(agent.id, agent.parent, letter)


def resume(books: Books, session: str) -> list[Agent]:
    """As a session opens again. Returns those of its agents that were in mid-turn."""
    children = books.children(session)
    if children:
        books.concern_all()
    for agent in filter(None, [books.agents.get(session), *children]):
        if agent.waits_for == "user" or (agent.id == session and agent.waits_for == "agents"):
            agent.waits_for = ""
    for agent in children:
        agent.call_id = ""  # that call is over, so its result will come as mail
        if agent.purpose:
            if agent.is_active or agent.state == "new":
                shut_down(books, agent)  # nothing waits for its answer any more
        elif agent.state == "failed" and agent.team:  # perhaps for a budget, or an outage
            agent.state, agent.deaths = "idle", 0
    return [agent for agent in children if agent.state == "busy"]


def shut_down(books: Books, agent: Agent) -> str:
    """With all that it started. Returns a sentence on its tasks, if it had any."""
    for child in books.children(agent.id):
        shut_down(books, child)
    agent.state, agent.shutdown_request = "shut down", ""
    return _let_go(books, agent)


def abandon_children(books: Books, agent: Agent) -> None:
    """Nobody would run those that still have work."""
    for child in books.children(agent.id):
        if child.state in ("busy", "new"):
            shut_down(books, child)


def stop_for_user(books: Books, agent: Agent) -> None:
    if agent.state != "shut down":
        lines = [
            "The user has stopped it.",
            shut_down(books, agent),
            reports.unmerged(books, agent),
        ]
        reports.tell_parent(
            books, agent, Letter("failure", "Stopped by the user", reports.joined(lines))
        )


def answer_shutdown(books: Books, agent: Agent, report: str = "") -> None:
    heading = f"It has shut down (request {agent.shutdown_request})."
    text = reports.joined(
        [heading, shut_down(books, agent), report, reports.unmerged(books, agent)]
    )
    books.post(agent.id, agent.parent, Letter("shutdown_response", "Has shut down", text))


def _let_go(books: Books, agent: Agent) -> str:
    agent.waits_for, agent.awaits_from, agent.plan_request = "", 0, ""
    board = books.board_of(agent.id)
    tasks = [*board.owned(agent.id, "in_progress"), *board.owned(agent.id, "pending")]
    return _release(books, agent, tasks) if tasks else ""


def _release(books: Books, agent: Agent, tasks: list[Task]) -> str:
    for task in tasks:
        was_handed = task.status == "in_progress"
        if was_handed and not books.mail.withdraw_assignment(agent.id, task.number):
            text = f"Your work was cut short, and task {task.number} is no longer yours."
            advice = "Leave it alone unless it is handed to you again, below or later."
            books.post(KETCH, agent.id, Letter("message", text, f"{text} {advice}", wakes=False))
        # Of a task that ketch has given out, ketch decides whether it is tried again.
        task.status, task.owner = "pending", agent.id if agent.purpose else ""
        books.board_of(agent.id).save(task)
    return f"Released to the board: task {', '.join(str(task.number) for task in tasks)}."
