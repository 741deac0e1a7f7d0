"""TaskCreate, TaskList, TaskGet and TaskUpdate."""

import msgspec

from ketch.engine.tools import Parameters
from ketch.features.teams import overview
from ketch.features.teams.books.board import Task
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.tasks import NewTask, TaskChange, TaskEditor
from ketch.features.teams.crew import Crew
from ketch.text import counted

_LISTED_WHEN_DONE = 30


class ListParameters(Parameters, frozen=True):
    pass


class GetParameters(Parameters, frozen=True, rename="camel"):
    task_id: str


async def create(crew: Crew, given: NewTask) -> str:
    crew.holds_tasks = True

    def add(books: Books) -> tuple[Task, list[str]]:
        editor = TaskEditor(books, crew.id)
        return editor.create(given), editor.remarks

    task, remarks = await crew.desk.change(add)
    await crew.announce_task("TaskCreated", task)
    return " ".join([f"Created task {task.number}.", *remarks])


async def update(crew: Crew, given: TaskChange) -> str:
    def change(books: Books) -> tuple[Task, bool, str]:
        was_open = books.board_of(crew.id).get(given.task_id).is_open
        editor = TaskEditor(books, crew.id)
        task = editor.update(given)
        (shown,) = overview.tasks(books, crew.id, [task])
        return (
            task,
            was_open and task.status == "completed",
            " ".join([str(shown), *editor.remarks]),
        )

    if given.status == "completed" and crew.own_tree is not None:
        await crew.own_tree.commit(f"Task {given.task_id}")
    if given.status == "completed" or given.owner:
        await crew.advance_line()
    task, has_completed, text = await crew.desk.change(change)
    if has_completed:
        await crew.announce_task("TaskCompleted", task)
    return text


async def list_all(crew: Crew, _given: ListParameters) -> str:
    tasks = await crew.desk.read(lambda books: overview.tasks(books, crew.id))
    still_open = [task for task in tasks if task.status != "completed"]
    if len(tasks) - len(still_open) <= _LISTED_WHEN_DONE:
        return "\n".join(map(str, tasks)) or "There are no tasks."
    done = f"{counted(len(tasks) - len(still_open), 'task')} completed."
    return "\n".join([done, *map(str, still_open)])


async def get(crew: Crew, given: GetParameters) -> str:
    def read(books: Books) -> str:
        board = books.board_of(crew.id)
        task = board.get(given.task_id)
        (shown,) = overview.tasks(books, crew.id, [task])
        blocked = ", ".join(str(each.number) for each in board.blocked(task))
        lines = [str(shown), task.description, blocked and f"Blocks: {blocked}"]
        if task.metadata:
            lines.append(f"Metadata: {msgspec.json.encode(task.metadata).decode()}")
        return "\n".join(filter(None, lines))

    return await crew.desk.read(read)
