"""How a turn, a task or an agent ends. The runtime does this, so that no model can forget it."""

import os

from ketch.engine.status import Receipt
from ketch.features.teams.books import dispatch
from ketch.features.teams.books.board import Task
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.books.records import KETCH, USER, Agent
from ketch.text import counted

MAX_RESTARTS = 2


def new_request_id() -> str:
    return os.urandom(3).hex()


def settle(
    books: Books, agent: Agent, report: str, receipt: Receipt, was_thwarted: bool = False
) -> list[Task]:
    """End its turn. Returns the tasks that this completes.

    It `was_thwarted` if it is there to write, was not let, and has changed nothing.
    """
    books.add_receipt(agent, receipt)
    if agent.state != "busy":
        return []
    if receipt.outcome == "needs_approval":
        report = f"{report}\n[Some of its calls were refused, as nobody could approve them.]"
    elif receipt.outcome != "done":
        fail(books, agent, receipt.error or receipt.outcome, report)
        return []
    agent.state, agent.waits_for, agent.deaths = "idle", "", 0
    if agent.shutdown_request and not books.mail.would_wake(agent.id):
        # It may have stopped early because it was asked to, so its tasks do not count as done.
        answer_shutdown(books, agent, report)
        return []
    if _goes_on_waiting(books, agent, report):
        return []
    _answer_peers(books, agent, report)
    tasks = books.board_of(agent.id).owned(agent.id, "in_progress")
    if tasks and was_thwarted:
        _put_off(books, agent, tasks, report)
        return []
    for task in tasks:
        complete(books, agent, task, report if agent.team and task is tasks[-1] else "")
    _tick_off_steps(books, agent)
    _report(books, agent, "" if agent.team and tasks else report)
    return tasks


def complete(books: Books, agent: Agent, task: Task, report: str = "") -> None:
    task.status, task.owner, task.commit = "completed", task.owner or agent.id, agent.tip
    books.board_of(agent.id).save(task)
    if agent.team:
        summary = f"Completed task {task.number}: {task.subject}"
        letter = Letter("task_completed", summary, f"{summary}\n{report}".strip())
        books.post(agent.id, agent.parent, letter)


def request_plan_approval(books: Books, agent: Agent, plan: str) -> None:
    agent.plan_request = new_request_id()
    answer = (
        f'{{"type": "plan_approval_response", "request_id": "{agent.plan_request}", '
        '"approve": true or false, "feedback": "..."}'
    )
    text = f"{plan}\n\nIt only reads until you answer with SendMessage: {answer}"
    letter = Letter("plan_approval_request", "Asks you to approve its plan", text)
    agent.awaits_from = books.post(agent.id, agent.parent, letter)


def fail(books: Books, agent: Agent, error: str, report: str = "") -> None:
    agent.state, agent.error = "failed", error
    abandon_children(books, agent)
    released = _let_go(books, agent)
    # Or what it has not read would start it again at once, and for ever.
    books.mail.quieten(agent.id)
    lines = [f"It failed: {error}", released, f"It last said: {report}" if report else ""]
    lines += [_unmerged(books, agent), "A message starts it again."]
    _tell_parent(books, agent, Letter("failure", f"Failed: {error}", _joined(lines)))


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
        if agent.state == "failed" and agent.team:  # a budget or an outage may have been the cause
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
        lines = ["The user has stopped it.", shut_down(books, agent), _unmerged(books, agent)]
        _tell_parent(books, agent, Letter("failure", "Stopped by the user", _joined(lines)))


def answer_shutdown(books: Books, agent: Agent, report: str = "") -> None:
    heading = f"It has shut down (request {agent.shutdown_request})."
    text = _joined([heading, shut_down(books, agent), report, _unmerged(books, agent)])
    books.post(agent.id, agent.parent, Letter("shutdown_response", "Has shut down", text))


def _goes_on_waiting(books: Books, agent: Agent, report: str) -> bool:
    if agent.awaits_from:
        answers = books.mail.answers(
            agent.id, {agent.parent, USER, *agent.asked}, agent.awaits_from
        )
        if any(each.is_delivered for each in answers):
            agent.awaits_from, agent.asked = 0, []
    if agent.needs_plan and not (agent.plan_request or agent.awaits_from):
        request_plan_approval(books, agent, report)
    if not (agent.plan_request or agent.awaits_from):
        return False
    agent.waits_for = "plan" if agent.plan_request else "reply"
    agent.call_id = ""  # its parent must be free to answer
    return True


def _answer_peers(books: Books, agent: Agent, report: str) -> None:
    """One that was asked something may answer just by ending its reply."""
    for asker in books.agents:
        is_waiting = asker.awaits_from and agent.id in asker.asked and asker.id != agent.parent
        has_read = not books.mail.would_wake(agent.id)
        if (
            is_waiting
            and has_read
            and not books.mail.answers(asker.id, [agent.id], asker.awaits_from)
        ):
            books.post(agent.id, asker.id, Letter("message", report, report or "It said nothing."))


def _put_off(books: Books, agent: Agent, tasks: list[Task], report: str) -> None:
    """They stay its own, as another member would only be refused the same."""
    for task in tasks:
        task.status = "pending"
        books.board_of(agent.id).save(task)
    agent.state, agent.error = "failed", "it was not allowed to change anything"
    numbers = ", ".join(str(task.number) for task in tasks)
    lines = [f"It was not allowed to change anything, so task {numbers} stays open.", report]
    lines.append("A message, or a resume with more rights, starts it again.")
    _tell_parent(books, agent, Letter("failure", f"Failed: {agent.error}", _joined(lines)))


def _tick_off_steps(books: Books, agent: Agent) -> None:
    board = books.board_of(agent.id)
    for task in board.owned("", "pending") if agent.has_steps else []:
        if task.step_of == agent.id:
            task.status, task.owner = "completed", agent.id
            board.save(task)
    agent.has_steps = False


def _report(books: Books, agent: Agent, report: str) -> None:
    board = books.board_of(agent.id)
    if dispatch.start_if_due(books, agent) or (board.owned(agent.id, "pending") and not agent.team):
        if report:
            books.post(agent.id, agent.parent, Letter("message", report, report))
        return
    if not (agent.team and board.has_open()):
        agent.state = "complete"
    if agent.team:
        left = counted(len(board.open()), "open task") if board.has_open() else "no open tasks"
        text = _joined([report, f"It is idle. The board has {left}.", _unmerged(books, agent)])
        letter = Letter("idle_notification", "Is idle", text)
    else:
        letter = Letter("result", report, _joined([report, _unmerged(books, agent)]))
    _tell_parent(books, agent, letter)


def _tell_parent(books: Books, agent: Agent, letter: Letter) -> None:
    letter.call_id, letter.wakes, agent.call_id = agent.call_id, not agent.call_id, ""
    books.post(agent.id, agent.parent, letter)


def _let_go(books: Books, agent: Agent) -> str:
    agent.waits_for, agent.awaits_from, agent.plan_request = "", 0, ""
    board = books.board_of(agent.id)
    tasks = [*board.owned(agent.id, "in_progress"), *board.owned(agent.id, "pending")]
    return _release(books, agent, tasks) if tasks else ""


def _release(books: Books, agent: Agent, tasks: list[Task]) -> str:
    for task in tasks:
        if task.status == "in_progress" and not books.mail.withdraw_assignment(
            agent.id, task.number
        ):
            text = f"Your work was cut short, and task {task.number} is no longer yours."
            advice = "Leave it alone unless it is handed to you again, below or later."
            books.post(KETCH, agent.id, Letter("message", text, f"{text} {advice}", wakes=False))
        task.status, task.owner = "pending", ""
        books.board_of(agent.id).save(task)
    return f"Released to the board: task {', '.join(str(task.number) for task in tasks)}."


def _unmerged(books: Books, agent: Agent) -> str:
    holders = [each for each in (agent, *books.descendants(agent.id)) if each.has_unmerged_work]
    names = [books.name_of(each.id, agent.parent) for each in holders]
    return " ".join(f"MergeWork {name} brings in its worktree's changes." for name in names)


def _joined(lines: list[str]) -> str:
    return "\n".join(filter(None, lines))
