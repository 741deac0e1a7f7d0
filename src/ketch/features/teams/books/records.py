"""Teams and agents as they are stored. This is a stored format: only add to it."""

import sqlite3
from collections.abc import Iterator
from typing import Generic, Literal, TypeVar

import msgspec

from ketch.engine.registry import Limit
from ketch.engine.status import AgentState
from ketch.features.teams.templates import Advisor

LEAD = "team-lead"
USER = "user"
KETCH = "ketch"
# "new" has a prompt that it has yet to begin on, and "busy" a turn that has not been settled.
State = Literal["new", "idle", "busy", "complete", "failed", "shut down"]
Wait = Literal["", "slot", "tasks", "agents", "user", "reply", "plan"]


class Team(msgspec.Struct, kw_only=True):
    id: str
    lead: str
    name: str
    description: str = ""
    is_deleted: bool = False
    # What ketch has made it for. It is then none of those that its lead's model leads.
    purpose: str = ""


class Agent(msgspec.Struct, kw_only=True, omit_defaults=True):
    # That of its session.
    id: str
    parent: str
    depth: int
    # How many the tree had before it.
    number: int = 0
    name: str
    type: str
    model: str
    # The model as it was asked for, such as a tier.
    wanted_model: str | None = None
    advisor: Advisor | None = None
    team: str = ""
    team_name: str = ""
    board: str
    description: str = ""
    # What ketch has started it for. Its parent's model then gets none of its mail.
    purpose: str = ""
    may_write: bool = False
    # Its parent's, as they were when it was started.
    limits: list[Limit] = []
    backend: str = ""

    state: State
    waits_for: Wait = ""
    has_begun: bool = False
    # Its parent's call, while that waits for the result.
    call_id: str = ""
    # Its tasks stay open until it has had an answer from this position on, from one of those
    # that it asked, its lead or the user.
    awaits_from: int = 0
    asked: list[str] = []
    needs_plan: bool = False
    # The ids of the requests that it has sent or been sent, until they are answered.
    plan_request: str = ""
    shutdown_request: str = ""
    join_request: str = ""
    # The name and the team that it has asked for.
    joins_as: tuple[str, str] | None = None
    # It has put to-dos of its own on the board that it shares.
    has_steps: bool = False
    deaths: int = 0
    error: str = ""
    cost_usd: float | None = 0.0

    is_isolated: bool = False
    # Set once it is ready for work.
    worktree: str = ""
    # It has had what git ignores.
    is_supplied: bool = False
    # The files that it has been left to mend.
    conflicts: list[str] = []
    # The lead's files before and after each merge that had its work.
    merges: list[tuple[str, str]] = []
    # The commit that has its finished work.
    tip: str = ""
    has_unmerged_work: bool = False

    @property
    def address(self) -> str:
        return f"{self.name}@{self.team_name}" if self.team else self.name

    @property
    def status(self) -> AgentState:
        if self.state == "new" or (self.waits_for and not self.is_out):
            return "waiting"
        return "working" if self.state == "busy" else self.state

    @property
    def shares_board(self) -> bool:
        """With its parent, in place of a to-do list of its own."""
        return self.board != self.id

    @property
    def is_out(self) -> bool:
        return self.state in ("failed", "shut down")

    @property
    def is_active(self) -> bool:
        """It is in a turn, or will be without being given more work."""
        return self.state == "busy" or self.waits_for in ("slot", "reply")

    @property
    def is_through(self) -> bool:
        """No more work is expected of it."""
        return self.state == "shut down" or (not self.team and self.state in ("complete", "failed"))

    @property
    def holds_slot(self) -> bool:
        """One that waits for its own agents lends them its place."""
        return self.state == "busy" and self.waits_for not in ("agents", "slot")


R = TypeVar("R", Team, Agent)


class Records(Generic[R]):
    """All of one tree's, oldest first. They are changed in place, and saved together."""

    def __init__(self, db: sqlite3.Connection, table: str, root: str, kind: type[R]) -> None:
        self._db, self._table, self._root = db, table, root
        query = f"SELECT id, body FROM {table} WHERE root = ? ORDER BY rowid"
        self._stored: dict[str, str] = dict(db.execute(query, (root,)))
        self._by_id: dict[str, R] = {
            key: msgspec.json.decode(body, type=kind) for key, body in self._stored.items()
        }

    def __iter__(self) -> Iterator[R]:
        return iter(list(self._by_id.values()))

    def __getitem__(self, record_id: str) -> R:
        return self._by_id[record_id]

    def get(self, record_id: str) -> R | None:
        return self._by_id.get(record_id)

    def add(self, record: R) -> None:
        self._by_id[record.id] = record

    def save(self) -> list[R]:
        """Returns those that have changed."""
        changed = []
        for key, record in self._by_id.items():
            body = msgspec.json.encode(record).decode()
            if body != self._stored.get(key):
                self._db.execute(
                    f"INSERT INTO {self._table} VALUES (?, ?, ?) "
                    "ON CONFLICT (id) DO UPDATE SET body = excluded.body",
                    (key, self._root, body),
                )
                changed.append(record)
        return changed
