"""What an agent may do to a task."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from ketch.engine.status import TaskState
from ketch.engine.tools import Parameters
from ketch.errors import ToolError
from ketch.features.teams.books import addresses, dispatch, turns
from ketch.features.teams.books.board import Task
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.books.records import Agent
from ketch.text import one_line, well_formed

MAX_METADATA_BYTES = 20_000
TaskId = str | int
Subject = Annotated[str, Meta(min_length=1, max_length=1000)]
Description = Annotated[str, Meta(max_length=100_000)]


class NewTask(Parameters, frozen=True, rename="camel"):
    subject: Subject
    description: Description = ""
    active_form: str = ""
    owner: str = ""
    blocked_by: tuple[TaskId, ...] = ()
    team_name: str = msgspec.field(default="", name="team_name")


class TaskChange(Parameters, frozen=True, rename="camel"):
    task_id: str
    status: TaskState | None = None
    owner: str | None = None
    subject: Subject | None = None
    description: Description | None = None
    active_form: str | None = None
    add_blocked_by: tuple[TaskId, ...] = ()
    add_blocks: tuple[TaskId, ...] = ()
    remove_blocked_by: tuple[TaskId, ...] = ()
    metadata: dict[str, Any] | None = None


class TaskEditor:
    def __init__(self, books: Books, actor: str) -> None:
        self._books = books
        self._actor = actor
        self._me = books.agents.get(actor)
        self._board = books.board_of(actor)
        # Itself, if it works on its parent's board.
        self._member = self._me if self._me and self._me.shares_board else None
        # What the actor should know besides.
        self.remarks: list[str] = []

    def create(self, given: NewTask) -> Task:
        task = Task(number=self._board.next_number(), subject="", team=self._team(given.team_name))
        task.held_by = self._actor
        self._describe(task, given)
        self._board.save(task)
        for blocker in given.blocked_by:
            self._board.block(task, self._board.get(blocker))
        if given.owner:
            self._assign(task, given.owner)
        elif self._member is not None and not task.team:
            task.step_of, self._member.has_steps = self._actor, True
            self.remarks.append("It is a step of your own. For others, give an owner or team_name.")
        self._board.save(task)
        return task

    def update(self, change: TaskChange) -> Task:
        board = self._board
        task = board.get(change.task_id)
        is_moved = change.status not in (None, task.status)
        if is_moved and not task.is_open and change.status != "deleted":
            raise ToolError(f"Task {task.number} is {task.status}, for good. Create another.")
        if task.is_open and (change.status is not None or change.owner is not None):
            self._require_say(task)
        self._describe(task, change)
        self._merge_metadata(task, change.metadata or {})
        if change.owner is not None and task.is_open:
            self._assign(task, change.owner)
        if change.status == "pending" and task.status == "in_progress":
            self._give_back(task)
        self._link(task, change)
        if change.status == "in_progress" and task.status == "pending":
            self._claim(task)
        elif is_moved and change.status == "completed":
            self._complete(task)
        elif is_moved and change.status == "deleted":
            self._delete(task)
        board.save(task)
        return task

    def link_to(self, agent: Agent, task_id: TaskId) -> Task:
        """For an agent that is being started."""
        task = self._board.get(task_id)
        is_taken = task.status == "in_progress" and task.owner not in (self._actor, agent.id)
        if is_taken or not task.is_open:
            raise ToolError(f"{self._standing(task)} Leave it out of task_ids.")
        self._require_say(task)
        if task.owner != agent.id:
            task.status, task.owner = "pending", agent.id
        task.held_by = ""
        self._board.save(task)
        return task

    def _team(self, name: str) -> str:
        books, me = self._books, self._me
        if me and me.team and name.lower() == me.team_name:
            return me.team
        if name or books.teams_led_by(self._actor):
            return books.team_named(self._actor, name).id
        return ""

    def _describe(self, task: Task, given: NewTask | TaskChange) -> None:
        if given.subject is not None:
            task.subject = one_line(well_formed(given.subject), 1000)
        if not task.subject:
            raise ToolError("A task needs a subject.")
        if given.description is not None:
            task.description = well_formed(given.description).strip()
        if given.active_form is not None:
            task.active_form = one_line(well_formed(given.active_form), 200)

    def _merge_metadata(self, task: Task, given: dict[str, Any]) -> None:
        merged = task.metadata | given
        task.metadata = {key: value for key, value in merged.items() if value is not None}
        if len(msgspec.json.encode(task.metadata)) > MAX_METADATA_BYTES:
            raise ToolError(f"metadata is over {MAX_METADATA_BYTES:,} bytes. Name a file in it.")

    def _link(self, task: Task, change: TaskChange) -> None:
        board = self._board
        for other in change.remove_blocked_by:
            board.unblock(task, board.get(other))
        for other in change.add_blocked_by:
            board.block(task, board.get(other))
        for other in change.add_blocks:
            board.block(board.get(other), task)

    def _require_say(self, task: Task) -> None:
        """A task that has an owner is only that one's to move, and its lead's."""
        owner = self._books.agents.get(task.owner)
        is_lead = self._actor == self._board.id or (owner and owner.parent == self._actor)
        if task.owner not in ("", self._actor) and not is_lead:
            raise ToolError(f"{self._standing(task)} Take another; TaskList shows them.")

    def _standing(self, task: Task) -> str:
        owner = f" and {self._books.name_of(task.owner, self._actor)}'s" if task.owner else ""
        return f"Task {task.number} is {task.status}{owner}."

    def _assign(self, task: Task, name: str) -> None:
        owner = addresses.resolve(self._books, self._actor, name) if name.strip() else ""
        if owner == task.owner:
            return
        if agent := self._books.agents.get(owner):
            if agent.state == "shut down":
                raise ToolError(f"{agent.name} has shut down. Choose another owner.")
            if agent.board != self._board.id:
                raise ToolError(f"{agent.name} is in no team, and was started without task_ids.")
            if agent.state == "failed":
                agent.state, agent.deaths = "idle", 0
        self._take_away(task, "has been given to another")
        task.status, task.owner = "pending", owner

    def _give_back(self, task: Task) -> None:
        self._take_away(task, "has been put back on the board")
        task.declined_by = [*task.declined_by, task.owner]
        task.status, task.owner = "pending", ""
        if self._member is not None:
            text = f"It gave back task {task.number} ({task.subject}), and is not handed it again."
            self._books.post(self._actor, self._member.parent, Letter("message", text, text))

    def _claim(self, task: Task) -> None:
        if task.owner not in ("", self._actor):
            self.remarks.append("It becomes in_progress when its owner is free to start it.")
            return
        self._require_unblocked(task)
        if self._member is not None:
            dispatch.hand(self._books, self._member, task, wakes=False)
            return
        task.status, task.owner, task.held_by = "in_progress", self._actor, ""
        for blocker in self._board.blockers(task):
            owner = self._books.agents.get(blocker.owner)
            if owner and owner.parent == self._actor and owner.has_unmerged_work:
                self.remarks.append(f"For task {blocker.number}'s changes, MergeWork {owner.name}.")

    def _complete(self, task: Task) -> None:
        self._require_unblocked(task)
        owner = self._books.agents.get(task.owner)
        is_under_way = owner is not self._me and task.status == "in_progress"
        if owner and is_under_way and owner.state == "busy" and owner.is_isolated:
            self.remarks.append(f"It completes as {owner.name}'s turn ends, with its changes.")
            return
        self._take_away(task, "has been marked as completed")
        if self._me is not None and task.owner in ("", self._actor):
            turns.complete(self._books, self._me, task)
            return
        task.status, task.owner = "completed", task.owner or self._actor
        task.commit = owner.tip if owner else ""

    def _delete(self, task: Task) -> None:
        self._take_away(task, "has been deleted")
        was_completed, task.status = task.status == "completed", "deleted"
        if was_completed:  # what it has unblocked stays so
            for blocked in self._board.blocked(task):
                self._board.unblock(blocked, task)
        if stranded := sorted(self._board.waiting_for(task)):
            text = (
                f"Task {task.number} is deleted, which strands task "
                f"{', '.join(map(str, stranded))}. Delete them, or use removeBlockedBy."
            )
            self.remarks.append(text)
            if self._member is not None:
                self._books.post(self._actor, self._member.parent, Letter("message", text, text))

    def _require_unblocked(self, task: Task) -> None:
        waiting = [b for b in self._board.blockers(task) if b.status != "completed"]
        if waiting:
            which = ", ".join(f"{each.number} ({each.status})" for each in waiting)
            raise ToolError(f"Task {task.number} is blocked by task {which}, which comes first.")

    def _take_away(self, task: Task, what: str) -> None:
        is_anothers = task.owner != self._actor and self._books.agents.get(task.owner)
        if task.status == "in_progress" and is_anothers:
            text = f"Task {task.number} {what}. Stop working on it."
            self._books.post(self._actor, task.owner, Letter("message", text, text, wakes=False))


def release_held(books: Books, holder: str, only_owned: bool, is_planning: bool = False) -> bool:
    """Returns whether it still holds some. While it only plans, writers are given nothing."""
    board = books.board_of(holder)
    held = board.held(holder)
    has_writers = any(each.may_write for each in books.children(holder))
    for task in held:
        owner = books.agents.get(task.owner)
        is_for_writer = owner.may_write if owner else has_writers
        if (task.owner or not only_owned) and not (is_planning and is_for_writer):
            task.held_by = ""
            board.save(task)
    return any(task.held_by for task in held)
