"""The one interface behind which every agent that another starts is run.

A worker is started from a spec, yields reports, takes commands, and ends with a receipt.
docs/workers.md describes them as they travel between processes.
"""

from collections.abc import AsyncGenerator
from typing import Any, Literal, Protocol

import msgspec

from ketch.config.settings import AdvisorSettings, PermissionMode
from ketch.engine.events import Command, Event
from ketch.engine.registry import Limit
from ketch.engine.status import Receipt

SPEC_VERSION = 1
RequestKind = Literal["approval_request", "plan_request", "question_request"]


class WorkerSpec(msgspec.Struct, frozen=True, kw_only=True):
    version: int = SPEC_VERSION
    # Of its own conversation, and of the one that started it.
    session_id: str
    parent_id: str
    # The session at the top of its tree, whose undo covers it.
    root_id: str
    name: str
    agent_type: str
    team: str = ""
    depth: int = 1
    # Of one that ketch has started, and no model: "advisor" or "harness".
    purpose: str = ""
    advisor: AdvisorSettings | None = None
    # Settings are read as from this folder, with these flags.
    cwd: str
    flags: dict[str, Any] = {}
    trust: bool = False
    bare: bool = False
    # Where its parent works, as it does too until it has a worktree.
    folder: str
    # Its parent's rights, which it may not exceed.
    mode: PermissionMode
    limits: list[Limit] = []
    # What a person is there to answer.
    may_ask: list[RequestKind] = []
    # Added to the environment of its commands.
    environ: dict[str, str] = {}
    # The whole environment, for a process that its parent does not start itself.
    inherited: dict[str, str] | None = None
    heartbeat_seconds: float = 10

    @property
    def address(self) -> str:
        return f"{self.name}@{self.team}" if self.team else self.name


class Heartbeat(msgspec.Struct, frozen=True, tag_field="type", tag="heartbeat"):
    pid: int


class Ended(msgspec.Struct, frozen=True, tag_field="type", tag="receipt"):
    """The last report."""

    receipt: Receipt
    # With false it could not close its run in the ledger, which is left to its parent.
    is_recorded: bool = True

    @classmethod
    def unstarted(cls, cause: str) -> "Ended":
        return cls(Receipt(outcome="failed", error=f"It could not start: {cause}"), False)


Report = Event | Heartbeat | Ended


class Worker(Protocol):
    def reports(self) -> AsyncGenerator[Report]:
        """Start it, and follow it to its end. Closing the iterator lets go of it.

        Only a worker with a terminal of its own goes on after that. A death raises KetchError.
        """

    def send(self, command: Command) -> None: ...

    def kill(self) -> None:
        """End it without waiting for its consent."""
