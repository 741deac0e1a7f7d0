"""What each call cost, written by every process of an agent tree.

The rows outlast their sessions, since deleting one brings no money back. They hold no content.
"""

import sqlite3
from typing import Literal

import msgspec

from ketch.llm.messages import Usage
from ketch.store.database import Database

OWNER = "costs"
MIGRATIONS = [
    [
        """CREATE TABLE spend (
            position INTEGER PRIMARY KEY,
            created REAL NOT NULL,
            lineage TEXT NOT NULL,
            project TEXT NOT NULL,
            model TEXT NOT NULL,
            purpose TEXT NOT NULL,
            cost_usd REAL,
            input_tokens INTEGER NOT NULL,
            output_tokens INTEGER NOT NULL,
            cache_read_tokens INTEGER NOT NULL,
            cache_write_tokens INTEGER NOT NULL
        )""",
        "CREATE INDEX spend_by_lineage ON spend (lineage)",
    ]
]
Grouping = Literal["day", "model", "project"]
_GROUPS = {"day": "date(created, 'unixepoch', 'localtime')", "model": "model", "project": "project"}
_SUMS = (
    "count(*), count(*) - count(cost_usd), total(cost_usd), total(input_tokens), "
    "total(output_tokens), total(cache_read_tokens), total(cache_write_tokens), max(position)"
)
# `~` sorts after every character of a lineage.
_WITHIN = "lineage > ?1 AND lineage < ?1 || '~'"


class Charge(msgspec.Struct, frozen=True):
    created: float
    lineage: str
    project: str
    model: str
    purpose: str
    cost_usd: float | None
    usage: Usage


class Total(msgspec.Struct, frozen=True):
    name: str = ""
    calls: int = 0
    unpriced_calls: int = 0
    # Of the calls whose price is known.
    known_cost_usd: float = 0
    usage: Usage = Usage()
    last_position: int = 0

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced_calls else self.known_cost_usd


def save(db: sqlite3.Connection, charge: Charge) -> None:
    *labels, usage = msgspec.structs.astuple(charge)
    values = (*labels, *msgspec.structs.astuple(usage))
    db.execute("INSERT INTO spend VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)


async def of_tree(database: Database, lineage: str) -> Total:
    """One run, and all that it started."""
    return combined(await _totals(database, "''", f"lineage = ?1 OR {_WITHIN}", (lineage,)))


async def of_descendants(database: Database, lineage: str, after: int = 0) -> list[Total]:
    """What the agents under the runs whose lineage begins so have spent. Advisors are apart."""
    where = f"{_WITHIN} AND instr(substr(lineage, length(?1) + 1), '/') AND position > ?2"
    label = "'`' || model || CASE purpose WHEN 'advisor' THEN '` (advisor)' ELSE '` (agents)' END"
    return await _totals(database, label, where, (lineage, after))


async def grouped(database: Database, by: Grouping, since: float) -> list[Total]:
    await database.migrate(OWNER, MIGRATIONS)
    return await _totals(database, _GROUPS[by], "created >= ?", (since,))


def combined(totals: list[Total]) -> Total:
    return Total(
        calls=sum(each.calls for each in totals),
        unpriced_calls=sum(each.unpriced_calls for each in totals),
        known_cost_usd=sum(each.known_cost_usd for each in totals),
        usage=sum((each.usage for each in totals), Usage()),
        last_position=max((each.last_position for each in totals), default=0),
    )


async def _totals(
    database: Database, group: str, where: str, values: tuple[object, ...]
) -> list[Total]:
    query = f"SELECT {group} AS name, {_SUMS} FROM spend WHERE {where} GROUP BY name ORDER BY name"
    rows = await database.read(lambda db: db.execute(query, values).fetchall())
    return [
        Total(name, calls, unpriced, cost, Usage(*map(int, tokens)), last)
        for name, calls, unpriced, cost, *tokens, last in rows
    ]
