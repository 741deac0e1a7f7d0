"""Stored mail. A letter is marked as delivered in the commit that adds it to a conversation."""

import os
import sqlite3
import time
from collections.abc import Collection
from typing import Literal

import msgspec

Kind = Literal[
    "message",
    "result",
    "failure",
    "task_assignment",
    "task_completed",
    "idle_notification",
    "shutdown_request",
    "shutdown_response",
    "plan_approval_request",
    "plan_approval_response",
    "permission_request",
    "join_request",
    "join_response",
    "merge_problem",
]


class Letter(msgspec.Struct, omit_defaults=True):
    """This is a stored format: only add to it."""

    kind: Kind
    summary: str
    text: str
    # An idle receiver gets a turn for it. Any other goes with the next request.
    wakes: bool = True
    # To be merged into the receiver's worktree as it is delivered.
    commits: list[str] = []
    # It is also the result of this call, and so needed only if a crash lost that.
    call_id: str = ""
    # The number of the task that it hands over.
    task: int = 0
    is_to_all: bool = False
    sender: str = ""
    recipient: str = ""
    created: float = msgspec.field(default_factory=time.time)
    position: int = 0
    is_delivered: bool = False


def new_request_id() -> str:
    return os.urandom(3).hex()


class Mail:
    def __init__(self, db: sqlite3.Connection, root: str) -> None:
        self._db = db
        self._root = root

    def add(self, letter: Letter) -> int:
        keys = (self._root, letter.recipient, letter.wakes, letter.is_delivered)
        row = (*keys, msgspec.json.encode(letter).decode())
        return self._db.execute("INSERT INTO mail VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid or 0

    def latest(self, sender: str, recipient: str) -> Letter | None:
        letters = self._where(
            "recipient = ? AND json_extract(body, '$.sender') = ?", recipient, sender
        )
        return letters[-1] if letters else None

    def waiting(self, recipient: str) -> list[Letter]:
        return self._where("recipient = ? AND is_delivered = 0", recipient)

    def count_waiting(self, recipient: str) -> int:
        query = "SELECT count(*) FROM mail WHERE recipient = ? AND is_delivered = 0"
        count: int = self._db.execute(query, (recipient,)).fetchone()[0]
        return count

    def would_wake(self, recipient: str) -> bool:
        query = "SELECT 1 FROM mail WHERE recipient = ? AND is_delivered = 0 AND wakes LIMIT 1"
        return self._db.execute(query, (recipient,)).fetchone() is not None

    def answers(self, recipient: str, senders: Collection[str], since: int) -> list[Letter]:
        """What those senders have addressed to it alone, from that position on."""
        letters = self._where("recipient = ? AND position >= ?", recipient, since)
        return [
            each for each in letters if each.wakes and each.sender in senders and not each.is_to_all
        ]

    def mark_delivered(self, recipient: str, last: int) -> None:
        self._db.execute(
            "UPDATE mail SET is_delivered = 1 "
            "WHERE recipient = ? AND is_delivered = 0 AND position <= ?",
            (recipient, last),
        )

    def mark_answered(self, recipient: str, call_id: str) -> None:
        """For the result of a call that is in no conversation."""
        self._db.execute(
            "UPDATE mail SET is_delivered = 1 "
            "WHERE recipient = ? AND is_delivered = 0 AND json_extract(body, '$.call_id') = ?",
            (recipient, call_id),
        )

    def withdraw_assignment(self, recipient: str, task: int) -> bool:
        """Returns whether it was in time."""
        unread = [(each.position,) for each in self.waiting(recipient) if each.task == task]
        self._db.executemany("DELETE FROM mail WHERE position = ?", unread)
        return bool(unread)

    def quieten(self, recipient: str) -> None:
        """What waits is still delivered, but is no longer a reason for a turn."""
        query = "UPDATE mail SET wakes = 0 WHERE recipient = ? AND is_delivered = 0"
        self._db.execute(query, (recipient,))

    def after(self, position: int) -> list[Letter]:
        return self._where("root = ? AND position > ?", self._root, position)

    def _where(self, condition: str, *values: object) -> list[Letter]:
        query = f"SELECT position, is_delivered, body FROM mail WHERE {condition} ORDER BY position"
        letters = []
        for position, is_delivered, body in self._db.execute(query, values):
            letter = msgspec.json.decode(body, type=Letter)
            letter.position, letter.is_delivered = position, bool(is_delivered)
            letters.append(letter)
        return letters
