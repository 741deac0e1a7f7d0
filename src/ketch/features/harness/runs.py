"""Tell a run that is to be resumed from a new one. A run is a task on the board too."""

import sqlite3
import zlib

import msgspec

from ketch.features.harness.graph import Harness
from ketch.features.teams.books import schema
from ketch.features.teams.books.board import Task
from ketch.features.teams.books.books import Books
from ketch.store.database import Database
from ketch.text import one_line

_KEY = "harness_run"


class Mark(msgspec.Struct, frozen=True):
    name: str
    shape: int
    # Of its folder under _workspace.
    folder: int


def mark_of(task: Task) -> Mark | None:
    try:
        return msgspec.convert(task.metadata.get(_KEY), Mark)
    except msgspec.ValidationError:
        return None


def shape_of(harness: Harness) -> int:
    """Prompts, agents and retries may be mended between two tries of one run. The graph may not."""
    steps = [(s.id, harness.needs(s), s.for_each, s.route, s.workers) for s in harness.steps]
    return zlib.crc32(msgspec.json.encode(steps))


def is_resumed_by(task: Task, harness: Harness, given: str) -> bool:
    """Without an input, any unfinished run of it is."""
    mark = mark_of(task)
    is_same = mark is not None and (mark.name, mark.shape) == (harness.name, shape_of(harness))
    return is_same and task.is_open and given in ("", task.description)


def begin(books: Books, lead: str, harness: Harness, given: str, folder: int) -> Task:
    board = books.board_of(lead)
    subject = one_line(f"Harness {harness.name}: {given}".removesuffix(": "), 200)
    task = Task(number=board.next_number(), subject=subject, description=given, owner=lead)
    task.status = "in_progress"
    task.metadata = {_KEY: msgspec.to_builtins(Mark(harness.name, shape_of(harness), folder))}
    board.save(task)
    return task


async def session_to_resume(
    database: Database, project: str, harness: Harness, given: str
) -> str | None:
    """The latest in the project that has such a run unfinished."""

    def find(db: sqlite3.Connection) -> str | None:
        query = (
            "SELECT board, body FROM tasks JOIN sessions ON sessions.id = tasks.board "
            "WHERE project = ? AND status = 'in_progress' AND owner = board ORDER BY updated DESC"
        )
        for session, body in db.execute(query, (project,)).fetchall():
            if is_resumed_by(msgspec.json.decode(body, type=Task), harness, given):
                return str(session)
        return None

    await database.migrate(schema.OWNER, schema.MIGRATIONS)
    return await database.read(find)
