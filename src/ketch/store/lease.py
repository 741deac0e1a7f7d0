"""One writer per session. A lease names its holder and expires, so a crash frees it."""

import os
import sqlite3
import time
from pathlib import Path

from ketch.errors import SessionInUseError, StorageError

LEASE_SECONDS = 60
RENEW_SECONDS = 15
_own_tokens: set[str] = set()


def acquire(db: sqlite3.Connection, session_id: str, token: str) -> None:
    require_free(db, session_id)
    db.execute(
        "INSERT OR REPLACE INTO leases VALUES (?, ?, ?, ?, ?)",
        (session_id, token, os.uname().nodename, os.getpid(), time.time() + LEASE_SECONDS),
    )
    _own_tokens.add(token)


def renew(db: sqlite3.Connection, session_id: str, token: str) -> None:
    """Extend the lease. Every write does this, so a writer that lost it cannot interleave."""
    renewed = db.execute(
        "UPDATE leases SET expires = ? WHERE session_id = ? AND token = ?",
        (time.time() + LEASE_SECONDS, session_id, token),
    )
    if renewed.rowcount == 0:
        raise StorageError(
            f"Another ketch took over session {session_id[:8]} while this one was paused. "
            "Resume it again to go on."
        )


def release(db: sqlite3.Connection, session_id: str, token: str) -> None:
    _own_tokens.discard(token)
    db.execute("DELETE FROM leases WHERE session_id = ? AND token = ?", (session_id, token))


def require_free(db: sqlite3.Connection, session_id: str) -> None:
    row = db.execute(
        "SELECT host, pid, token FROM leases WHERE session_id = ? AND expires > ?",
        (session_id, time.time()),
    ).fetchone()
    if row is None:
        return
    host, pid, token = row
    if host != os.uname().nodename or _is_held(pid, token):
        raise SessionInUseError(
            f"Session {session_id[:8]} is in use by process {pid} on {host}. "
            f"If it has a terminal UI, `ketch attach {session_id[:8]}` returns to it. "
            "Otherwise wait for it to end, or work on a copy with --fork."
        )


def is_in_use(db: sqlite3.Connection, session_id: str) -> bool:
    try:
        require_free(db, session_id)
    except SessionInUseError:
        return True
    return False


def _is_held(pid: int, token: str) -> bool:
    if pid == os.getpid():
        return token in _own_tokens  # a restarted container hands out the same process id again
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        return True
    return not _is_zombie(pid)


def _is_zombie(pid: int) -> bool:
    """A killed process keeps its id until its parent asks how it ended."""
    try:
        status = Path(f"/proc/{pid}/stat").read_bytes()
    except OSError:
        return False  # without /proc, the lease is left to expire
    return status.rpartition(b") ")[2].startswith(b"Z")
