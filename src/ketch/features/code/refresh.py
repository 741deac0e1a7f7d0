"""Bring the index up to date with the files."""

import os
import sqlite3
import time
from contextlib import closing
from operator import attrgetter

import msgspec

from ketch.features.code import database, listing, sources
from ketch.features.code.project import Project
from ketch.features.code.sources import UnusableError

# Disks keep times in steps of up to two seconds. A younger file could change again and keep its
# stamp, so it gets one that matches nothing, and its content is compared the next time.
_SETTLED_NANOSECONDS = 2_100_000_000
_UNSETTLED = 0
# A stamp is their hash. The change time tells of an edit whose modification time was put back.
_stamped = attrgetter("st_mtime_ns", "st_ctime_ns", "st_size", "st_ino")
# A build that is cancelled goes on from its last commit.
_COMMIT_SECONDS = 2.0


class Skipped(msgspec.Struct, frozen=True):
    name: bytes
    problem: str


def refresh(project: Project, connection: sqlite3.Connection) -> list[Skipped]:
    """Returns the files that it newly found it cannot index."""
    with listing.started(project, database.path_of(project).with_suffix(".list")) as list_names:
        stamps = dict(connection.execute("SELECT path, stamp FROM files"))
        changed = _changed(project, stamps)
        listed = list_names()
    unknown = [name for name in listed if name not in stamps]
    gone = stamps.keys() - listed if len(listed) - len(unknown) != len(stamps) else set()
    new = listing.new_sources(project, unknown, len(stamps) - len(gone))
    with connection:
        for name in gone | _newly_hidden(project, connection, stamps):
            database.forget(connection, name)
            changed.discard(name)
    stale = _stale(project, connection, sorted([*changed, *new]))
    return _index(project, connection, stale) if stale else []


def _changed(project: Project, stamps: dict[bytes, int]) -> set[bytes]:
    """Most of the time that a query takes is spent here."""
    changed = set()
    root = os.open(project.root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name, stamp in stamps.items():
            try:
                if hash(_stamped(os.lstat(name, dir_fd=root))) != stamp:
                    changed.add(name)
            except OSError:
                changed.add(name)
    finally:
        os.close(root)
    return changed


def _newly_hidden(
    project: Project, connection: sqlite3.Connection, stamps: dict[bytes, int]
) -> set[bytes]:
    """No file in the index is hidden by the stored rules, so only other rules need a look."""
    rules = project.hiding_rules()
    if connection.execute("SELECT rules FROM hiding").fetchone() == (rules,):
        return set()
    connection.execute("UPDATE hiding SET rules = ?", (rules,))
    return set(filter(project.hides, stamps))


def _stale(
    project: Project, connection: sqlite3.Connection, names: list[bytes]
) -> dict[bytes, int]:
    """The files to parse, with their stamps. One that was only touched just gets its stamp."""
    stale = {}
    with connection:
        for name in names:
            project.check_stop()
            try:
                stamp = _settled_stamp(project.absolute(name))
            except OSError:  # it went after it was listed
                database.forget(connection, name)
                continue
            if _has_same_content(project, connection, name):
                connection.execute("UPDATE files SET stamp = ? WHERE path = ?", (stamp, name))
            else:
                stale[name] = stamp
    return stale


def _settled_stamp(path: bytes) -> int:
    now = time.time_ns()
    status = os.lstat(path)
    times = (status.st_mtime_ns, status.st_ctime_ns)
    is_young = any(abs(now - each) < _SETTLED_NANOSECONDS for each in times)
    return _UNSETTLED if is_young else hash(_stamped(status))


def _has_same_content(project: Project, connection: sqlite3.Connection, name: bytes) -> bool:
    known = connection.execute("SELECT digest FROM files WHERE path = ?", (name,)).fetchone()
    try:
        return known is not None and known[0] == sources.digest(
            sources.read(project.absolute(name))
        )
    except UnusableError:
        return False  # the worker says why


def _index(
    project: Project, connection: sqlite3.Connection, stamps: dict[bytes, int]
) -> list[Skipped]:
    from ketch.features.code.pool import parse_all

    known = dict(connection.execute("SELECT path, problem FROM files WHERE problem != ''"))
    skipped = []
    committed = time.monotonic()
    with connection, closing(parse_all(project, list(stamps))) as results:
        for name, facts in results:
            database.store(connection, name, stamps[name], facts)
            if facts.problem and facts.problem != known.get(name):
                skipped.append(Skipped(name, facts.problem))
            if time.monotonic() - committed > _COMMIT_SECONDS:
                connection.commit()
                committed = time.monotonic()
    return sorted(skipped, key=lambda each: each.name)
