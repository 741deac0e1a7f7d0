"""The ledger's rows for jobs and runs. Append to the migrations; never change a released step."""

import sqlite3

import msgspec

from ketch.features.cron.records import Job, Run

OWNER = "cron"
MIGRATIONS = [
    [
        "CREATE TABLE cron_jobs (id TEXT PRIMARY KEY, body TEXT NOT NULL)",
        """CREATE TABLE cron_runs (
            session_id TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
            job_id TEXT NOT NULL,
            project TEXT NOT NULL,
            ended REAL,
            is_told INTEGER NOT NULL DEFAULT 0,
            body TEXT NOT NULL
        )""",
        "CREATE INDEX cron_runs_by_job ON cron_runs (job_id)",
        "CREATE INDEX cron_runs_by_end ON cron_runs (ended)",
        "CREATE INDEX cron_runs_untold ON cron_runs (is_told, project)",
    ]
]


def jobs(db: sqlite3.Connection) -> list[Job]:
    rows = db.execute("SELECT body FROM cron_jobs ORDER BY rowid")
    return [msgspec.json.decode(body, type=Job) for (body,) in rows]


def save_job(db: sqlite3.Connection, job: Job) -> None:
    db.execute(
        "INSERT INTO cron_jobs VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET body = excluded.body",
        (job.id, msgspec.json.encode(job).decode()),
    )


def delete_job(db: sqlite3.Connection, job_id: str) -> None:
    db.execute("DELETE FROM cron_jobs WHERE id = ?", (job_id,))


def runs(db: sqlite3.Connection, where: str, *values: object, limit: int = -1) -> list[Run]:
    """The latest that match, oldest first."""
    query = f"SELECT body FROM cron_runs WHERE {where} ORDER BY rowid DESC LIMIT ?"
    rows = db.execute(query, (*values, limit)).fetchall()
    return [msgspec.json.decode(body, type=Run) for (body,) in reversed(rows)]


def open_runs(db: sqlite3.Connection) -> list[Run]:
    return runs(db, "ended IS NULL")


def create_session(db: sqlite3.Connection, run: Run, title: str) -> None:
    """With a parent, it is not among those that --continue and the pickers choose from."""
    db.execute(
        "INSERT INTO sessions (id, project, title, parent_id, created, updated) "
        "VALUES (?, ?, ?, ?, ?, ?)",
        (run.session_id, run.project, title, f"cron:{run.job_id}", run.started, run.started),
    )


def save_run(db: sqlite3.Connection, run: Run) -> None:
    db.execute(
        "INSERT INTO cron_runs (session_id, job_id, project, ended, body) VALUES (?, ?, ?, ?, ?) "
        "ON CONFLICT (session_id) DO UPDATE SET ended = excluded.ended, body = excluded.body",
        (run.session_id, run.job_id, run.project, run.ended, msgspec.json.encode(run).decode()),
    )


def mark_told(db: sqlite3.Connection, told: list[Run]) -> None:
    ids = [(run.session_id,) for run in told]
    db.executemany("UPDATE cron_runs SET is_told = 1 WHERE session_id = ?", ids)
