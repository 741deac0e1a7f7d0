"""One board's tasks, and what blocks what."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from ketch.engine.status import TaskState
from ketch.errors import ToolError

MAX_TASKS = 20_000
_SHOWN_STEPS = 12
_OPEN_BLOCKERS = (
    "FROM task_blockers b JOIN tasks o ON o.board = b.board AND o.number = b.blocker "
    "WHERE o.status != 'completed' AND b.board = ?1"
)
_IS_READY = (
    f"status = 'pending' AND NOT EXISTS (SELECT 1 {_OPEN_BLOCKERS} AND b.task = tasks.number)"
)


class Task(msgspec.Struct, kw_only=True, omit_defaults=True):
    """This is a stored format: only add to it."""

    number: int
    subject: str
    description: str = ""
    active_form: str = ""
    status: TaskState = "pending"
    # The ids of a session and of a team.
    owner: str = ""
    team: str = ""
    metadata: dict[str, Any] = {}
    # It is not handed out while this session may still be giving it an owner or blockers.
    held_by: str = ""
    # Those that gave it back, and are not handed it again.
    declined_by: list[str] = []
    # A member's own to-do, which ends with its turn.
    step_of: str = ""
    # Its agent's last message, if ketch has started that agent.
    report: str = ""
    # What has its changes, if it was done in a worktree.
    commit: str = ""

    @property
    def is_open(self) -> bool:
        return self.status in ("pending", "in_progress")


_DECODER = msgspec.json.Decoder(Task)


class Board:
    def __init__(self, db: sqlite3.Connection, root: str, board_id: str) -> None:
        self._db = db
        self._root = root
        self.id = board_id

    def next_number(self) -> int:
        query = "SELECT coalesce(max(number), 0) FROM tasks WHERE board = ?"
        highest: int = self._db.execute(query, (self.id,)).fetchone()[0]
        if highest >= MAX_TASKS:
            raise ToolError(f"A session's board holds at most {MAX_TASKS:,} tasks.")
        return highest + 1

    def save(self, task: Task) -> None:
        keys = (self.id, task.number, self._root, task.status, task.owner, task.team, task.held_by)
        self._db.execute(
            "INSERT OR REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (*keys, msgspec.json.encode(task).decode()),
        )

    def get(self, task_id: str | int) -> Task:
        written = str(task_id).strip().removeprefix("#")
        number = int(written) if written.isdecimal() and len(written) < 10 else 0
        for task in self._where("number = ?2", number):
            return task
        count = self._db.execute("SELECT count(*) FROM tasks WHERE board = ?", (self.id,))
        known = f"The ids are 1 to {last}" if (last := count.fetchone()[0]) else "There are none"
        raise ToolError(f"There is no task {task_id}. {known}; TaskCreate makes one.")

    def all(self) -> list[Task]:
        return list(self._where("status != 'deleted'"))

    def open(self) -> list[Task]:
        return list(self._where("status IN ('pending', 'in_progress')"))

    def open_owners(self) -> dict[int, str]:
        """By each open task's number. It reads no task's text."""
        query = "SELECT number, owner FROM tasks WHERE board = ? AND status IN (?, ?)"
        return dict(self._db.execute(query, (self.id, "pending", "in_progress")))

    def has_open(self) -> bool:
        query = "SELECT 1 FROM tasks WHERE board = ? AND status IN ('pending', 'in_progress')"
        return self._db.execute(f"{query} LIMIT 1", (self.id,)).fetchone() is not None

    def owned(self, owner: str, status: TaskState) -> list[Task]:
        return list(self._where("status = ?2 AND owner = ?3", status, owner))

    def held(self, holder: str) -> list[Task]:
        return list(self._where("status = 'pending' AND held_by = ?2", holder))

    def ready(self, owner: str) -> Iterator[Task]:
        """Those of one owner, or with "" of none, that may be handed out."""
        return self._where(f"owner = ?2 AND held_by = '' AND {_IS_READY}", owner)

    def blockers(self, task: Task) -> list[Task]:
        among = "SELECT blocker FROM task_blockers WHERE board = ?1 AND task = ?2"
        return list(self._where(f"number IN ({among})", task.number))

    def blocked(self, task: Task) -> list[Task]:
        among = "SELECT task FROM task_blockers WHERE board = ?1 AND blocker = ?2"
        return list(self._where(f"number IN ({among})", task.number))

    def open_blockers(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        query = f"SELECT b.task, b.blocker {_OPEN_BLOCKERS} ORDER BY b.blocker"
        for task, blocker in self._db.execute(query, (self.id,)):
            found.setdefault(task, []).append(blocker)
        return found

    def block(self, task: Task, blocker: Task) -> None:
        if blocker.status == "deleted":
            raise ToolError(f"Task {blocker.number} is deleted, so it would block for ever.")
        if task.status != "pending" and blocker.status != "completed":
            raise ToolError(f"Task {task.number} is {task.status}. Only a pending one can wait.")
        waiting = self.waiting_for(task)
        if blocker.number == task.number or blocker.number in waiting:
            circle = [task.number, blocker.number]
            while circle[-1] != task.number:
                circle.append(waiting[circle[-1]])
            raise ToolError(
                f"That makes a cycle, in which each waits for the next: {_chain(circle)}. "
                "Drop one of these with removeBlockedBy, or join the tasks."
            )
        row = (self.id, task.number, blocker.number, self._root)
        self._db.execute("INSERT OR IGNORE INTO task_blockers VALUES (?, ?, ?, ?)", row)

    def unblock(self, task: Task, blocker: Task) -> None:
        query = "DELETE FROM task_blockers WHERE board = ? AND task = ? AND blocker = ?"
        self._db.execute(query, (self.id, task.number, blocker.number))

    def waiting_for(self, task: Task) -> dict[int, int]:
        """Each open task that it blocks at any remove, and the one that this waits for directly."""
        found: dict[int, int] = {}
        reached = [task]
        for each in reached:
            for blocked in self.blocked(each):
                if blocked.is_open and blocked.number not in found:
                    found[blocked.number] = each.number
                    reached.append(blocked)
        return found

    def _where(self, condition: str, *values: object) -> Iterator[Task]:
        query = f"SELECT body FROM tasks WHERE board = ?1 AND {condition} ORDER BY number"
        return (_DECODER.decode(body) for (body,) in self._db.execute(query, (self.id, *values)))


def _chain(numbers: Sequence[int]) -> str:
    steps = [str(number) for number in numbers]
    if len(steps) > _SHOWN_STEPS:
        steps[_SHOWN_STEPS // 2 : -_SHOWN_STEPS // 2] = ["..."]
    return " -> ".join(steps)
