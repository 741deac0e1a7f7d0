"""A session at a glance."""

from collections.abc import Sequence

import msgspec

from ketch.config.settings import PermissionMode
from ketch.engine.entries import Entry, ModelReply
from ketch.engine.events import MAIN_AGENT
from ketch.engine.turn import Spend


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


def total_spend(entries: Sequence[Entry]) -> Spend:
    spend = Spend()
    for entry in entries:
        if isinstance(entry, ModelReply):
            spend.add(entry.usage, entry.cost_usd)
    return spend


def total_cost(entries: Sequence[Entry]) -> float | None:
    costs = [entry.cost_usd for entry in entries if isinstance(entry, ModelReply)]
    return None if None in costs else sum(filter(None, costs))
