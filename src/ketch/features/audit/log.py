"""The audit table. A session's rows go with it when it is deleted."""

import sqlite3
from typing import Any

import msgspec

from ketch.store.database import Database
from ketch.text import one_line

OWNER = "audit"
MIGRATIONS = [
    [
        """CREATE TABLE audit (
            id TEXT PRIMARY KEY,
            time REAL NOT NULL,
            session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
            agent TEXT NOT NULL,
            call_id TEXT NOT NULL,
            tool TEXT NOT NULL,
            summary TEXT NOT NULL,
            input TEXT NOT NULL,
            decision TEXT NOT NULL,
            decided_by TEXT NOT NULL,
            reason TEXT NOT NULL,
            sandboxed INTEGER NOT NULL,
            outcome TEXT NOT NULL,
            duration_ms INTEGER NOT NULL
        )""",
        "CREATE INDEX audit_by_session ON audit (session_id, time)",
    ]
]


class Record(msgspec.Struct):
    id: str
    time: float
    session_id: str
    agent: str
    call_id: str
    tool: str
    summary: str
    input: Any
    decision: str
    decided_by: str
    reason: str
    sandboxed: bool
    # "unknown" until the call ends, and for good if ketch was killed first.
    outcome: str = "unknown"
    duration_ms: int = 0

    def __str__(self) -> str:
        decision = "-" if self.decision == "none" else f"{self.decision} by {self.decided_by}"
        call = one_line(f"{self.tool} {self.summary}", 100)
        return f"{decision:<14}  {self.outcome:<11} {call}"


def save(db: sqlite3.Connection, record: Record) -> None:
    row = msgspec.structs.replace(record, input=msgspec.json.encode(record.input).decode())
    values = msgspec.structs.astuple(row)
    db.execute(f"INSERT OR REPLACE INTO audit VALUES ({', '.join('?' * len(values))})", values)


async def latest(
    database: Database, project: str | None, session_id: str | None, limit: int
) -> list[Record]:
    """Oldest first. A limit of 0 is none."""
    await database.migrate(OWNER, MIGRATIONS)
    query = (
        "SELECT audit.* FROM audit JOIN sessions ON sessions.id = session_id "
        "WHERE (? IS NULL OR project = ?) AND (? IS NULL OR session_id = ?) "
        "ORDER BY time DESC LIMIT ?"
    )
    values = (project, project, session_id, session_id, limit or -1)
    rows = await database.read(lambda db: db.execute(query, values).fetchall())
    records = [Record(*row) for row in reversed(rows)]
    for record in records:
        record.input = msgspec.json.decode(record.input)
        record.sandboxed = bool(record.sandboxed)
    return records
