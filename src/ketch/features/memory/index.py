"""A search index of the memories' files, which can be deleted at any time. It all blocks."""

import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TypeVar

import msgspec

from ketch.config.paths import make_private_folder
from ketch.errors import StorageError, UsageError
from ketch.features.memory import files
from ketch.features.memory.entries import Entry
from ketch.features.memory.files import Stored
from ketch.features.memory.places import Place
from ketch.text import well_formed

log = logging.getLogger(__name__)
T = TypeVar("T")
FILE_NAME = "memory-1.db"
# Up to here, looking at every file takes a millisecond or two.
_ALWAYS_CHECKED = 300
# A change within the same tick of the file system's clock leaves the time as it was.
_TICK_NANOSECONDS = 20_000_000
_SCHEMA = """
CREATE TABLE IF NOT EXISTS folders (id INTEGER PRIMARY KEY, path BLOB UNIQUE, stamp, size);
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, folder, file BLOB, stamp, name, updated_at, problem,
    entry, UNIQUE (folder, file)
);
CREATE TABLE IF NOT EXISTS vectors (id INTEGER PRIMARY KEY, vector);
CREATE INDEX IF NOT EXISTS by_age ON files (folder, updated_at);
CREATE INDEX IF NOT EXISTS by_name ON files (folder, name);
CREATE INDEX IF NOT EXISTS broken ON files (folder) WHERE problem IS NOT NULL;
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
    title, labels, body, tokenize = 'porter unicode61 remove_diacritics 2'
);
PRAGMA user_version = 1;
"""
_DECODER = msgspec.json.Decoder(Entry)


def use(path: Path | None, places: Sequence[Place], work: Callable[["Index"], T]) -> T:
    """One that is damaged is made again. Where none can be kept, one in memory does."""
    for _ in range(2 if path else 0):
        assert path is not None
        try:
            make_private_folder(path.parent)
            return _attempt(path, places, work)
        except (sqlite3.DatabaseError, StorageError, msgspec.DecodeError) as error:
            log.warning("Cannot use %s: %s", path, error)
            is_out_of_reach = isinstance(error, StorageError | sqlite3.OperationalError)
            if is_out_of_reach and "no such" not in str(error):
                break
            path.unlink(missing_ok=True)
    return _attempt(":memory:", places, work)


def _attempt(path: Path | str, places: Sequence[Place], work: Callable[["Index"], T]) -> T:
    with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as connection:
        if not connection.execute("PRAGMA user_version").fetchone()[0]:
            connection.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")
        connection.execute("PRAGMA synchronous = OFF")
        return work(Index(connection, places))


class Index:
    def __init__(self, connection: sqlite3.Connection, places: Sequence[Place]) -> None:
        self._run = connection.execute
        # By a folder's id, in the order in which they win a name.
        self._places = {self._id_of(each): each for each in places if each.folder.is_dir()}
        self._ids = ", ".join(map(str, self._places))

    def refresh(self) -> None:
        for folder in self._places:
            self._refresh(folder)

    def refresh_newest(self, count: int) -> None:
        """For start-up. In a large folder that has the same files, only the newest are checked."""
        for folder, place in self._places.items():
            query = "SELECT stamp, size FROM folders WHERE id = ?"
            stamp, size = self._run(query, (folder,)).fetchone()
            query = (
                "SELECT file, stamp FROM files WHERE folder = ? ORDER BY updated_at DESC LIMIT ?"
            )
            newest, start = self._run(query, (folder, count)), bytes(place.folder) + b"/"
            is_large = size > _ALWAYS_CHECKED and stamp == _stamp_of(start)
            if not (is_large and all(_stamp_of(start + file) == known for file, known in newest)):
                self._refresh(folder)

    def problems(self) -> list[str]:
        query = f"SELECT problem FROM files WHERE folder IN ({self._ids}) AND problem IS NOT NULL"
        return [problem for (problem,) in self._run(query)]

    def count(self) -> int:
        query = f"SELECT total(size) FROM folders WHERE id IN ({self._ids})"
        return int(self._run(query).fetchone()[0])

    def newest(self, count: int = -1, with_shadowed: bool = False) -> list[Stored]:
        query = "SELECT folder, file, entry FROM files WHERE folder = ? AND entry IS NOT NULL"
        query += " ORDER BY updated_at DESC LIMIT ?"
        rows = [row for folder in self._places for row in self._run(query, (folder, count))]
        found = sorted(
            self._winners(rows, with_shadowed), key=lambda each: each.entry.updated_at, reverse=True
        )
        return found if count < 0 else found[:count]

    def matching(self, expression: str, count: int) -> list[int]:
        """The files' ids, by BM25."""
        query = f"""
            SELECT id FROM words JOIN files ON files.id = words.rowid
            WHERE words MATCH ? AND +folder IN ({self._ids})
            ORDER BY bm25(words, 2, 1.5, 1) LIMIT ?
        """
        return [number for (number,) in self._run(query, (expression, count))]

    def stored(self, ids: Sequence[int], count: int) -> list[Stored]:
        query = "SELECT folder, file, entry FROM files WHERE id = ?"
        rows = (row for number in ids for row in self._run(query, (number,)).fetchall())
        return list(islice(self._winners(rows), count))

    def vectors(self) -> dict[int, bytes]:
        query = (
            f"SELECT id, vector FROM vectors JOIN files USING (id) WHERE folder IN ({self._ids})"
        )
        return dict(self._run(query))

    def without_vector(self) -> Iterator[tuple[int, Entry]]:
        query = f"""
            SELECT id, entry FROM files WHERE folder IN ({self._ids}) AND entry IS NOT NULL
            AND id NOT IN (SELECT id FROM vectors) ORDER BY updated_at DESC
        """
        return ((number, _DECODER.decode(entry)) for number, entry in self._run(query).fetchall())

    def keep_vector(self, number: int, vector: bytes) -> None:
        self._run("INSERT OR REPLACE INTO vectors VALUES (?, ?)", (number, vector))

    def _winners(
        self, rows: Iterable[tuple[int, bytes, bytes]], with_shadowed: bool = False
    ) -> Iterator[Stored]:
        order = list(self._places)
        query = "SELECT 1 FROM files WHERE folder = ? AND name = ? AND entry IS NOT NULL"
        for folder, file, encoded in rows:
            entry, place = _DECODER.decode(encoded), self._places[folder]
            earlier = [] if with_shadowed else order[: order.index(folder)]
            if not any(self._run(query, (each, entry.name)).fetchone() for each in earlier):
                yield Stored(entry, place, place.folder / os.fsdecode(file))

    def _id_of(self, place: Place) -> int:
        query, path = "SELECT id FROM folders WHERE path = ?", (bytes(place.folder),)
        if self._run(query, path).fetchone() is None:
            self._run("INSERT OR IGNORE INTO folders (path, size) VALUES (?, 0)", path)
        return int(self._run(query, path).fetchone()[0])

    def _refresh(self, folder: int) -> None:
        place = self._places[folder]
        stamp = _stamp_of(bytes(place.folder) + b"/", must_be_settled=True)
        listed = files.in_folder(place)
        on_disk = {each.name: _stamp_of(each.path, must_be_settled=True) for each in listed}
        known = dict(self._run("SELECT file, stamp FROM files WHERE folder = ?", (folder,)))
        changed = [file for file, now in on_disk.items() if not now or known.get(file) != now]
        gone = known.keys() - on_disk.keys()
        earlier = self._run("SELECT stamp FROM folders WHERE id = ?", (folder,)).fetchone()[0]
        if not (changed or gone) and earlier == stamp:
            return
        self._run("BEGIN IMMEDIATE")
        for file in [*gone, *changed]:
            query = "DELETE FROM files WHERE folder = ? AND file = ? RETURNING id"
            for row in self._run(query, (folder, file)).fetchall():
                self._run("DELETE FROM words WHERE rowid = ?", row)
                self._run("DELETE FROM vectors WHERE id = ?", row)
        for file in changed:
            self._add(folder, file, on_disk[file])
        query = "UPDATE folders SET stamp = ?, size = ? WHERE id = ?"
        self._run(query, (stamp, len(on_disk), folder))
        self._run("COMMIT")

    def _add(self, folder: int, file: bytes, stamp: str) -> None:
        from ketch.engine import words

        place, file_name = self._places[folder], os.fsdecode(file)
        insert = "INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"
        known = (folder, file, stamp, files.name_of(file_name))
        try:
            stored = files.load(place, place.folder / file_name)
        except UsageError as error:
            self._run(insert, (*known, "", well_formed(f"{error} That memory is skipped."), None))
            return
        if stored is not None:
            entry = stored.entry
            row = self._run(insert, (*known, entry.updated_at, None, msgspec.json.encode(entry)))
            title, labels = [entry.name, entry.description], [*entry.tags, *entry.concepts]
            columns = (title, labels, [*entry.facts, entry.notes])
            texts = [" ".join(words.of("\n".join(column))) for column in columns]
            query = "INSERT INTO words (rowid, title, labels, body) VALUES (?, ?, ?, ?)"
            self._run(query, (row.lastrowid, *texts))


def _stamp_of(path: bytes, must_be_settled: bool = False) -> str:
    """Empty if it cannot be relied on, so that the file is read again next time."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return "" if must_be_settled else "gone"
    if must_be_settled and 0 <= time.time_ns() - status.st_ctime_ns < _TICK_NANOSECONDS:
        return ""
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size}"
