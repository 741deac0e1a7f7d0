"""The index's file. One process uses it at a time, so any of them may delete and rebuild it."""

import fcntl
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from ketch import __version__
from ketch.config.paths import make_private_folder
from ketch.errors import StorageError
from ketch.features.code.facts import FileFacts
from ketch.features.code.languages import QUERIES
from ketch.features.code.project import POLL_SECONDS, Project

T = TypeVar("T")
# Raise it when the same file would give other facts. The schema and queries count by themselves.
_FORMAT = 1
_MAX_WAIT_SECONDS = 600
_UNUSED_SECONDS = 30 * 86_400
_SCHEMA = """
CREATE TABLE files (
    id INTEGER PRIMARY KEY, path BLOB NOT NULL, stamp INTEGER NOT NULL, digest BLOB NOT NULL,
    problem TEXT NOT NULL, language TEXT NOT NULL, family TEXT NOT NULL, lines INTEGER NOT NULL,
    symbols INTEGER NOT NULL
);
CREATE UNIQUE INDEX files_by_path ON files (path);
CREATE TABLE symbols (
    file INTEGER, number INTEGER, parent INTEGER, name TEXT, kind TEXT, container TEXT,
    reach INTEGER, line INTEGER, end_line INTEGER, signature TEXT, folded TEXT,
    PRIMARY KEY (file, number)
) WITHOUT ROWID;
CREATE INDEX symbols_by_name ON symbols (folded);
CREATE TABLE mentions (
    file INTEGER, name TEXT, places BLOB, PRIMARY KEY (file, name)
) WITHOUT ROWID;
CREATE INDEX mentions_by_name ON mentions (name);
-- What was worked out from the files as they are. Any change to them empties it.
CREATE TABLE memos (topic BLOB PRIMARY KEY, value BLOB);
CREATE TABLE hiding (rules TEXT);
INSERT INTO hiding VALUES ('');
"""


class DamagedError(Exception):
    """The index contradicts itself."""


def path_of(project: Project) -> Path:
    root = os.fsencode(project.root)
    # Two projects that met here would only index their files again, since stamps hold inodes.
    return project.folder / f"{zlib.crc32(root):08x}{zlib.adler32(root):08x}.db"


def use(project: Project, work: Callable[[sqlite3.Connection], T]) -> T:
    """If the index turns out to be damaged, `work` is run again on an empty one."""
    path = path_of(project)
    make_private_folder(project.folder)
    damage = (sqlite3.DatabaseError, msgspec.DecodeError, UnicodeDecodeError, DamagedError)
    try:
        with _locked(path, project):
            try:
                return _attempt(path, project, work)
            except damage:
                project.check_stop()
                _delete(path)
                return _attempt(path, project, work)
    except (OSError, *damage) as error:
        project.check_stop()
        raise StorageError(f"Cannot use the code index {path}: {error}.") from error


def _attempt(path: Path, project: Project, work: Callable[[sqlite3.Connection], T]) -> T:
    with closing(sqlite3.connect(path)) as connection:
        connection.set_progress_handler(project.stop.is_set, 100_000)
        connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -64000;")
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found == 0:
            _prune(project.folder)
            connection.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {_version()}; END;")
        elif found != _version():
            raise DamagedError("it is of another version")
        return work(connection)


def _version() -> int:
    number = zlib.crc32(f"{_FORMAT} {__version__} {_SCHEMA}".encode())
    for name in sorted(os.listdir(QUERIES)):  # noqa: PTH208 - sorting paths is slower
        number = zlib.crc32((QUERIES / name).read_bytes(), number)
    return number >> 1 or 1


@contextmanager
def _locked(path: Path, project: Project) -> Iterator[None]:
    deadline = time.monotonic() + _MAX_WAIT_SECONDS
    with path.with_suffix(".lock").open("ab") as lock:
        while not _try_lock(lock.fileno()):
            if time.monotonic() > deadline:
                raise StorageError("Another ketch has held the code index for ten minutes. End it.")
            project.stop.wait(POLL_SECONDS)
            project.check_stop()
        os.utime(lock.fileno())
        yield


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _delete(path: Path) -> None:
    path.unlink(missing_ok=True)
    path.with_suffix(".db-journal").unlink(missing_ok=True)


def _prune(folder: Path) -> None:
    """Delete the indexes that have long been unused. Their empty locks stay."""
    for path in folder.glob("*.db"):
        with path.with_suffix(".lock").open("ab") as lock:
            age = time.time() - os.fstat(lock.fileno()).st_mtime
            if age > _UNUSED_SECONDS and _try_lock(lock.fileno()):
                _delete(path)


def forget(connection: sqlite3.Connection, name: bytes) -> None:
    for (file,) in connection.execute("SELECT id FROM files WHERE path = ?", (name,)).fetchall():
        connection.execute("DELETE FROM symbols WHERE file = ?", (file,))
        connection.execute("DELETE FROM mentions WHERE file = ?", (file,))
        connection.execute("DELETE FROM files WHERE id = ?", (file,))
    connection.execute("DELETE FROM memos")


def store(connection: sqlite3.Connection, name: bytes, stamp: int, facts: FileFacts) -> None:
    forget(connection, name)
    about = (facts.problem, facts.language, facts.family, facts.lines, len(facts.definitions))
    file = connection.execute(
        "INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
        (name, stamp, facts.digest, *about),
    ).lastrowid
    connection.executemany(
        "INSERT INTO symbols VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [(file, *msgspec.structs.astuple(each), each.name.lower()) for each in facts.definitions],
    )
    connection.executemany(
        "INSERT INTO mentions VALUES (?, ?, ?)",
        [(file, *each) for each in sorted(facts.mentions.items())],
    )


def remembered(
    connection: sqlite3.Connection, topic: bytes, shape: type[T], work_out: Callable[[], T]
) -> T:
    """For results that take a pass over the whole index."""
    found = connection.execute("SELECT value FROM memos WHERE topic = ?", (topic,)).fetchone()
    if found is not None:
        return msgspec.msgpack.decode(found[0], type=shape)
    value = work_out()
    with connection:
        connection.execute(
            "INSERT INTO memos VALUES (?, ?)", (topic, msgspec.msgpack.encode(value))
        )
    return value
