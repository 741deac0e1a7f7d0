"""Tell a run that is to be resumed from a new one. A run is a task on the board too."""

import sqlite3
import zlib
from collections.abc import Iterable

import msgspec

from ketch.config.settings import READING_MODES
from ketch.engine.entries import State, live_positions
from ketch.engine.runtime import Runtime
from ketch.features.harness import staffing
from ketch.features.harness.graph import Harness
from ketch.features.teams.books import schema
from ketch.features.teams.books.board import Task
from ketch.features.teams.books.books import Books
from ketch.store.database import Database
from ketch.text import one_line

# In a task's metadata: of a run, and of one of its jobs.
_KEY, JOB_KEY = "harness_run", "harness"


class Mark(msgspec.Struct, frozen=True):
    name: str
    shape: int
    # Of its folder under _workspace.
    folder: int
    # It was begun in a mode that allows no changes, so its steps count as done without any.
    only_reads: bool = False


def mark_of(task: Task) -> Mark | None:
    try:
        return msgspec.convert(task.metadata.get(_KEY), Mark)
    except msgspec.ValidationError:
        return None


def job_of(task: Task) -> tuple[str, str]:
    """The number of its run, and its key in that. Both are empty for any other task."""
    run, _, key = str(task.metadata.get(JOB_KEY, "")).partition(" ")
    return run, key


def shape_of(harness: Harness) -> int:
    """Prompts, agents and retries may be mended between two tries of one run. The graph may not."""
    steps = [(s.id, harness.needs(s), s.for_each, s.route, s.workers) for s in harness.steps]
    return zlib.crc32(msgspec.json.encode(steps))


def to_resume(latest_first: Iterable[Task], harness: Harness, given: str) -> Task | None:
    """Without an input, any unfinished run of it. A later one with its input has replaced it."""
    seen, shape = set(), shape_of(harness)
    for task in latest_first:
        mark = mark_of(task)
        if mark is None or mark.name != harness.name or task.description in seen:
            continue
        seen.add(task.description)
        if task.is_open and mark.shape == shape and given in ("", task.description):
            return task
    return None


def trace_of(run: Task) -> State:
    """Each try leaves it in the conversation, where an undo takes it back with the files."""
    return State("harness.try", run.number)


def why_void(run: Task, runtime: Runtime) -> str | None:
    """Why what it has done cannot be built on."""
    entries, mark = runtime.conversation.entries, mark_of(run)
    trace, live = trace_of(run), set(live_positions(entries))
    if any(entry == trace and at not in live for at, entry in enumerate(entries)):
        return "its last run was undone"
    if mark is not None and mark.only_reads and runtime.mode not in READING_MODES:
        return "its last run was not allowed to change anything"
    return None


def unfinished(books: Books, lead: str) -> list[str]:
    """The names of their harnesses."""
    marks = map(mark_of, books.board_of(lead).owned(lead, "in_progress"))
    return sorted({mark.name for mark in marks if mark})


def reminder(name: str) -> str:
    return f"The harness {name} has not finished. /{name} goes on where it stopped."


def begin(books: Books, lead: str, mark: Mark, given: str) -> Task:
    board = books.board_of(lead)
    _drop_replaced(books, lead, mark.name, given)
    subject = one_line(f"Harness {mark.name}: {given}".removesuffix(": "), 200)
    task = Task(number=board.next_number(), subject=subject, description=given, owner=lead)
    task.status = "in_progress"
    task.metadata = {_KEY: msgspec.to_builtins(mark)}
    board.save(task)
    return task


def _drop_replaced(books: Books, lead: str, name: str, given: str) -> None:
    """Or what is open of an earlier run with this input would stay on the board for good."""
    board = books.board_of(lead)
    tasks = board.open()
    own = [task for task in tasks if (mark := mark_of(task)) and mark.name == name]
    replaced = {str(task.number) for task in own if task.description == given}
    for task in tasks:
        if str(task.number) in replaced or job_of(task)[0] in replaced:
            task.status = "deleted"
            board.save(task)
    for run in replaced:
        staffing.disband_pools(books, lead, run)


async def session_to_resume(
    database: Database, project: str, harness: Harness, given: str
) -> str | None:
    """The latest in the project that has such a run unfinished."""

    def find(db: sqlite3.Connection) -> str | None:
        query = (
            "SELECT body FROM tasks JOIN sessions ON sessions.id = tasks.board "
            "WHERE project = ? AND owner = board AND instr(body, ?) "
            "ORDER BY updated DESC, number DESC"
        )
        rows = db.execute(query, (project, _KEY)).fetchall()
        tasks = (msgspec.json.decode(body, type=Task) for (body,) in rows)
        task = to_resume(tasks, harness, given)
        return task.owner if task else None

    await database.migrate(schema.OWNER, schema.MIGRATIONS)
    return await database.read(find)
