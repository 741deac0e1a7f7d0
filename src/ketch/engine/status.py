"""A session at a glance."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from ketch.config.settings import PermissionMode
from ketch.engine.entries import Entry, ModelReply
from ketch.engine.events import MAIN_AGENT, Outcome
from ketch.engine.turn import CheckRun, Spend

AgentState = Literal["idle", "working", "waiting", "complete", "failed", "shut down"]
TaskState = Literal["pending", "in_progress", "completed", "deleted"]


class Receipt(msgspec.Struct, frozen=True, kw_only=True):
    """What one run of an agent came to."""

    outcome: Outcome | Literal["died"]
    error: str | None = None
    # None if a price is unknown.
    cost_usd: float | None = 0.0
    files_changed: list[str] = []
    checks: list[CheckRun] = []


class AgentStatus(msgspec.Struct, frozen=True, kw_only=True):
    session_id: str
    # NAME@TEAM for a member, and its name for any other.
    id: str
    name: str
    team: str | None
    type: str
    model: str
    # One of red, green, yellow, blue, magenta and cyan.
    colour: str
    status: AgentState
    # What it works on, waits for, or failed at.
    detail: str
    # 1 for one that the session itself started.
    depth: int
    backend: str
    # With that of the agents that it started.
    cost_usd: float | None
    worktree: str | None
    branch: str | None
    has_unmerged_work: bool
    # Of its latest run.
    receipt: Receipt | None


class TaskStatus(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    subject: str
    description: str
    active_form: str
    status: TaskState
    owner: str | None
    team: str | None
    # Those of its blockers that are not completed.
    blocked_by: list[str]
    metadata: dict[str, Any]

    def __str__(self) -> str:
        facts = [self.status, self.owner, self.blocked_by and f"after {', '.join(self.blocked_by)}"]
        return f"{self.id}. {self.subject} [{'; '.join(str(each) for each in facts if each)}]"


class Status(msgspec.Struct, kw_only=True):
    session_id: str
    title: str
    agent: str = MAIN_AGENT
    model: str
    mode: PermissionMode
    cwd: str
    # Of the whole session, earlier runs included. None if a price is unknown.
    cost_usd: float | None
    context_tokens: int
    context_window: int | None
    # Features fill in the rest.
    sandbox: str = "off"
    branch: str | None = None
    running_jobs: int = 0
    pins: list[str] = []
    # In the order of a tree: each is followed by those that it started.
    agents: list[AgentStatus] = []
    tasks: list[TaskStatus] = []


def total_spend(entries: Sequence[Entry]) -> Spend:
    spend = Spend()
    for entry in entries:
        if isinstance(entry, ModelReply):
            spend.add(entry.usage, entry.cost_usd)
    return spend


def total_cost(entries: Sequence[Entry]) -> float | None:
    costs = [entry.cost_usd for entry in entries if isinstance(entry, ModelReply)]
    return None if None in costs else sum(filter(None, costs))
