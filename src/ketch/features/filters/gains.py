"""What filters saved, by command. A session's rows go with it when it is deleted."""

import sqlite3

import msgspec

from ketch.store.database import Database
from ketch.text import counted, human_size, printable

OWNER = "filters"
MIGRATIONS = [
    [
        """CREATE TABLE filter_runs (
            session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
            command TEXT NOT NULL,
            has_filter INTEGER NOT NULL,
            bytes_before INTEGER NOT NULL,
            bytes_after INTEGER NOT NULL
        )""",
        "CREATE INDEX filter_runs_by_session ON filter_runs (session_id)",
    ]
]
_SHOWN_ROWS = 20
_NOISY_BYTES = 1000


class Run(msgspec.Struct, frozen=True):
    session_id: str
    command: str
    has_filter: bool
    # What the model would have got: for a long output the excerpt, and not all of it.
    bytes_before: int
    bytes_after: int


class Total(msgspec.Struct, frozen=True):
    command: str
    has_filter: bool
    runs: int
    bytes_before: int
    bytes_after: int
    bytes_saved: int


class Summary(msgspec.Struct, frozen=True):
    bytes_before: int
    bytes_after: int
    bytes_saved: int
    commands: list[Total]


def save(db: sqlite3.Connection, run: Run) -> None:
    db.execute("INSERT INTO filter_runs VALUES (?, ?, ?, ?, ?)", msgspec.structs.astuple(run))


async def totals(database: Database, project: str | None) -> list[Total]:
    """The biggest saving first."""
    await database.migrate(OWNER, MIGRATIONS)
    query = (
        "SELECT command, max(has_filter), count(*), sum(bytes_before), sum(bytes_after), "
        "sum(bytes_before - bytes_after) AS saved "
        "FROM filter_runs JOIN sessions ON sessions.id = session_id "
        "WHERE ? IS NULL OR project = ? GROUP BY command ORDER BY saved DESC, command"
    )
    rows = await database.read(lambda db: db.execute(query, (project, project)).fetchall())
    return [Total(command, bool(has_filter), *sums) for command, has_filter, *sums in rows]


def summary(found: list[Total]) -> Summary:
    before = sum(each.bytes_before for each in found)
    after = sum(each.bytes_after for each in found)
    return Summary(before, after, before - after, found)


def savings_table(found: list[Total]) -> str:
    changed = [each for each in found if each.bytes_saved]
    if not changed:
        return "No output has been filtered yet."
    whole = summary(found)
    rows = [f"{'Runs':>5}  {'Before':>9}  {'After':>9}  {'Saved':>5}  Command"]
    for each in changed[:_SHOWN_ROWS]:
        sizes = _sizes(each.bytes_before, each.bytes_after)
        rows.append(f"{each.runs:>5}  {sizes}  {printable(each.command)}")
    runs = sum(each.runs for each in found)
    sizes = _sizes(whole.bytes_before, whole.bytes_after)
    return "\n".join([*rows, f"{runs:>5}  {sizes}  in all"])


def _sizes(before: int, after: int) -> str:
    return f"{human_size(before):>9}  {human_size(after):>9}  {1 - after / before:>5.0%}"


def noisy_table(found: list[Total]) -> str:
    noisy = [each for each in found if not each.has_filter and each.bytes_after >= _NOISY_BYTES]
    if not noisy:
        return "No noisy command lacks a filter."
    noisy.sort(key=lambda each: -each.bytes_after)
    rows = ["Sent with no filter of their own. Add one to .ketch/filters.toml."]
    for each in noisy[:_SHOWN_ROWS]:
        runs = counted(each.runs, "run")
        rows.append(f"{human_size(each.bytes_after):>9}  {runs:>9}  {printable(each.command)}")
    return "\n".join(rows)
