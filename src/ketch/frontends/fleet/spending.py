"""A local batch is the root of a tree of agents, which share a budget through the ledger."""

import os
from collections.abc import Mapping

import msgspec

from ketch.features.costs import ledger as spend
from ketch.features.costs.tree import VARIABLE, Run, ancestors_in
from ketch.store.ledger import Ledger


def environ_of_jobs(batch: str, budget: float | None) -> dict[str, str]:
    ancestors = ancestors_in(os.environ.get(VARIABLE, ""))
    above = f"{ancestors[-1].lineage}/" if ancestors else ""
    # The same in every run of the batch, so that one budget covers them all.
    own = Run(f"{above}{batch}.0", budget)
    return os.environ | {VARIABLE: msgspec.json.encode([*ancestors, own]).decode()}


async def of_batch(ledger: Ledger, environ: Mapping[str, str]) -> float:
    """Given the environment of its jobs."""
    lineage = ancestors_in(environ[VARIABLE])[-1].lineage
    await ledger.database.migrate(spend.OWNER, spend.MIGRATIONS)
    return (await spend.of_tree(ledger.database, lineage)).known_cost_usd
