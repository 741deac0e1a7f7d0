"""This run's place in a tree of agents, which share their budgets through the ledger."""

import os
import time
from functools import partial
from typing import Annotated

import msgspec

from ketch.engine import policies
from ketch.engine.entries import ModelReply
from ketch.engine.runtime import Runtime
from ketch.engine.status import Status
from ketch.errors import LimitError, UsageError
from ketch.features.costs import ledger
from ketch.llm.endpoint import Endpoint

# Every command gets it, so any ketch that one of them starts joins the tree.
VARIABLE = "KETCH_PARENT_RUNS"


class Run(msgspec.Struct, frozen=True):
    # SESSION.RUN, after the lineage of the run that started it and a slash.
    lineage: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-z./]+$")]
    budget: float | None = None


def ancestors_in(text: str) -> list[Run]:
    try:
        return msgspec.json.decode(text, type=list[Run]) if text else []
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UsageError(f"{VARIABLE} is for ketch to set, and is damaged. Unset it.") from error


class Tree:
    def __init__(self, runtime: Runtime, ancestors: list[Run]) -> None:
        self._runtime = runtime
        self._budgeted = [run for run in ancestors if run.budget is not None]
        parent = f"{ancestors[-1].lineage}/" if ancestors else ""
        self._session = f"{parent}{runtime.conversation.id[:16]}."
        self._own = Run(self._session + os.urandom(4).hex(), runtime.settings.max_budget)
        self.for_children = msgspec.json.encode([*ancestors, self._own]).decode()
        self._counted_up_to = 0
        self._has_begun = False

    @property
    def inherits_budget(self) -> bool:
        return bool(self._budgeted)

    def charge(self, reply: ModelReply) -> None:
        self._has_begun = True
        labels = (self._own.lineage, self._runtime.conversation.record.project, reply.model)
        worker = self._runtime.launch.worker
        purpose = worker.purpose if worker and worker.purpose else reply.purpose
        charge = ledger.Charge(time.time(), *labels, purpose, reply.cost_usd, reply.usage)
        self._runtime.database.add_to_next_write(partial(ledger.save, charge=charge))

    def require_known_price(self, endpoint: Endpoint) -> None:
        for run in self._budgeted:
            policies.require_known_price(run.budget, endpoint)

    async def require_money(self) -> None:
        """Take in what this run's agents have spent, and keep to the budgets above it."""
        runtime = self._runtime
        if self._has_begun or runtime.settings.max_budget is not None:
            since = self._counted_up_to
            found = await ledger.of_descendants(runtime.database, self._own.lineage, since)
            if found and since == self._counted_up_to:  # side work may have asked at the same time
                total = ledger.combined(found)
                self._counted_up_to = total.last_position
                for spend in (runtime.spend, runtime.turn.spend):
                    spend.add(total.usage, total.known_cost_usd)
                    spend.is_partial |= bool(total.unpriced_calls)
        for run in self._budgeted:
            spent = (await ledger.of_tree(runtime.database, run.lineage)).known_cost_usd
            if run.budget is not None and spent >= run.budget:
                raise LimitError(
                    f"The ketch that started this one ({VARIABLE}) and its agents have spent "
                    f"${spent:.4f} of their ${run.budget:g} budget."
                )

    async def descendants(self) -> list[ledger.Total]:
        """Of the whole session, earlier runs included."""
        return await ledger.of_descendants(self._runtime.database, self._session)

    async def add_to_status(self, status: Status) -> None:
        more = ledger.combined(await self.descendants()).cost_usd
        status.cost_usd = (
            None if more is None or status.cost_usd is None else status.cost_usd + more
        )
