"""What the end of a turn sets off. The runtime does this, so that no model can forget it."""

from ketch.engine.status import Receipt
from ketch.features.teams.books import dispatch, endings, reports
from ketch.features.teams.books.board import Task
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.mail import Letter, new_request_id
from ketch.features.teams.books.records import USER, Agent
from ketch.text import counted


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
        endings.fail(books, agent, receipt.error or receipt.outcome, report)
        return []
    agent.state, agent.waits_for, agent.deaths = "idle", "", 0
    if agent.shutdown_request and not books.mail.would_wake(agent.id):
        # It may have stopped early because it was asked to, so its tasks do not count as done.
        endings.answer_shutdown(books, agent, report)
        return []
    if _goes_on_waiting(books, agent, report):
        return []
    _answer_peers(books, agent, report)
    tasks = books.board_of(agent.id).owned(agent.id, "in_progress")
    if tasks and was_thwarted:
        _put_off(books, agent, tasks, report)
        return []
    for task in tasks:
        task.report = report if agent.purpose else ""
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


def _goes_on_waiting(books: Books, agent: Agent, report: str) -> bool:
    if agent.awaits_from:
        senders = {agent.parent, USER, *agent.asked}
        answers = books.mail.answers(agent.id, senders, agent.awaits_from)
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
    if books.mail.would_wake(agent.id):
        return  # the question may be among what it has yet to read
    for asker in books.agents:
        is_waiting = asker.awaits_from and agent.id in asker.asked and asker.id != agent.parent
        if is_waiting and not books.mail.answers(asker.id, [agent.id], asker.awaits_from):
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
    reports.tell_parent(
        books, agent, Letter("failure", f"Failed: {agent.error}", reports.joined(lines))
    )


def _tick_off_steps(books: Books, agent: Agent) -> None:
    if not agent.has_steps:
        return
    board = books.board_of(agent.id)
    for task in board.owned("", "pending"):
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
        text = reports.joined(
            [report, f"It is idle. The board has {left}.", reports.unmerged(books, agent)]
        )
        letter = Letter("idle_notification", "Is idle", text)
    else:
        letter = Letter("result", report, reports.joined([report, reports.unmerged(books, agent)]))
    reports.tell_parent(books, agent, letter)
