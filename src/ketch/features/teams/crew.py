"""A session's part in a tree of agents: its mail, its board, and the agents that it started."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from functools import partial

from ketch.config.settings import READING_MODES, HookEvent
from ketch.engine import git
from ketch.engine.events import Notice, TeamChanged
from ketch.engine.runtime import Runtime
from ketch.engine.status import Status
from ketch.errors import KetchError
from ketch.features.teams import overview, scratch
from ketch.features.teams.bells import Bell
from ketch.features.teams.books import endings, schema, tasks
from ketch.features.teams.books.board import Task
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import Agent, Team
from ketch.features.teams.desk import Desk
from ketch.features.teams.feature import USED_KEY
from ketch.features.teams.git.line import Line
from ketch.features.teams.git.own_tree import OwnTree
from ketch.features.teams.inbox import Inbox
from ketch.features.teams.standing import Standing
from ketch.features.teams.supervisor import Supervisor
from ketch.features.teams.undoing import SharedUndo
from ketch.features.teams.waiting import Waiting
from ketch.text import counted

log = logging.getLogger(__name__)


def of(runtime: Runtime) -> "Crew":
    """A worker always has one."""
    crew: Crew = runtime.services[Crew]
    return crew


class Crew:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.id = runtime.conversation.id
        worker = runtime.launch.worker
        root = worker.root_id if worker else self.id
        self.desk = Desk(runtime.database, runtime.config.paths, root, runtime.settings.max_agents)
        self.bell = Bell(self.desk.bell_folder, self.id)
        self.line = Line(runtime)
        self.own_tree = OwnTree(runtime, self.desk, worker.parent_id) if worker else None
        self.supervisor = Supervisor(runtime, self.desk, self.line, self.bell)
        self.waiting = Waiting(runtime, self.desk, self.bell, self.supervisor)
        self.standing = Standing(runtime, self.desk)
        self.inbox = Inbox(runtime, self.desk, self.own_tree)
        self._undo = None if worker else SharedUndo(runtime, self.desk)
        self._watching: asyncio.Task[None] | None = None
        self._is_in_charge = False
        self._was_rewound = False
        # It may have made tasks that are not handed out yet, also before a crash.
        self.holds_tasks = True

    @classmethod
    async def open(cls, runtime: Runtime) -> "Crew":
        await runtime.database.migrate(schema.OWNER, schema.MIGRATIONS)
        crew = runtime.services[cls] = cls(runtime)
        is_first_use = not (runtime.launch.worker or runtime.conversation.recall(USED_KEY, bool))
        if is_first_use:  # which also stores the session, that the books refer to
            await runtime.conversation.remember(USED_KEY, True)
            await crew.standing.mark_told()
        await crew.bell.open()
        crew._plug_in()
        # A script that opens a session only to look at it starts no agent.
        if is_first_use or runtime.launch.is_interactive or runtime.launch.worker:
            await crew.take_charge()
        return crew

    async def close(self) -> None:
        if self._watching is not None:
            self._watching.cancel()
            await asyncio.wait([self._watching])
        try:
            await self.supervisor.close()
            if self._undo is not None:
                await self._undo.catch_up()
        finally:
            self.bell.close()
            self.runtime.services.pop(Crew)

    async def take_charge(self) -> None:
        """Start the agents that have work, now and from now on."""
        if self._is_in_charge:
            return
        self._is_in_charge = True
        going_on = await self.desk.change(partial(endings.resume, session=self.id))
        if going_on:
            names = ", ".join(agent.name for agent in going_on)
            self.runtime.bus.emit(Notice(f"{counted(len(going_on), 'agent')} resumed: {names}."))
        await self.review_merges()
        self._watching = asyncio.create_task(self._on_each_ring(self._look))

    async def advance_line(self) -> None:
        """So that a task that is handed out now starts from this session's files as they are."""
        if any(agent.worktree for agent in await self.children()):
            await self.line.advance()

    async def review_merges(self) -> None:
        """Whose work this session's files have, which an undo may have changed."""
        agents = [each for each in await self.children() if each.worktree and each.merges]
        if not agents or not git.is_repository(self.runtime.workspace):
            return
        now = await self.line.advance()
        lost = [a.id for a in agents if await self.line.checkout.has_own_commits(a.tip or now, now)]

        def note(books: Books) -> None:
            for agent_id in lost:
                books.agents[agent_id].has_unmerged_work = books.agents[agent_id].is_isolated

        await self.desk.change(note)

    async def descendants(self) -> list[Agent]:
        return await self.desk.read(lambda books: books.descendants(self.id))

    async def children(self) -> list[Agent]:
        return await self.desk.read(lambda books: books.children(self.id))

    async def announce_task(self, event: HookEvent, task: Task) -> None:
        worker = self.runtime.launch.worker
        details = {"task_id": str(task.number), "task_subject": task.subject}
        details |= {"task_description": task.description}
        if worker:
            details |= {"teammate_name": worker.name, "team_name": worker.team}
        await self.runtime.announce(event, details)

    @asynccontextmanager
    async def watching(self, look: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
        task = asyncio.create_task(self._on_each_ring(lambda _has_rung: look()))
        try:
            yield
        finally:
            task.cancel()

    async def release_tasks(self, only_owned: bool) -> None:
        if self.holds_tasks:
            if not only_owned or await self.desk.read(self._holds_owned):
                await self.advance_line()
            is_planning = self.runtime.mode in READING_MODES
            self.holds_tasks = await self.desk.change(
                lambda books: tasks.release_held(books, self.id, only_owned, is_planning)
            )

    def _holds_owned(self, books: Books) -> bool:
        return any(task.owner for task in books.board_of(self.id).held(self.id))

    def _note_rewind(self) -> None:
        self._was_rewound = True
        self.bell.ring()

    def _plug_in(self) -> None:
        runtime, seams = self.runtime, self.runtime.seams
        seams.turn_openers.append(self.take_charge)
        seams.request_checks.append(self._before_request)
        # First, as there is no point in checking work that others are still doing.
        seams.stop_checks.insert(0, self._before_stopping)
        seams.status_sources.append(self._add_to_status)
        runtime.conversation.rewind_listeners.append(self._note_rewind)
        if self._undo is not None:
            runtime.commands.settlers.append(self._undo.catch_up)

    async def _before_request(self) -> None:
        await self.release_tasks(only_owned=True)
        if self._undo is not None:
            await self._undo.catch_up()
        await self.standing.restore()
        await self.inbox.deliver()

    async def _before_stopping(self) -> str | None:
        if not self.holds_tasks:
            await self.advance_line()
        await self.release_tasks(only_owned=False)
        return await self.waiting.before_stopping()

    async def _add_to_status(self, status: Status) -> None:
        paths = self.runtime.config.paths
        status.agents, status.tasks = await self.desk.read(
            lambda books: (overview.agents(books, self.id, paths), overview.tasks(books, self.id))
        )

    async def _on_each_ring(self, look: Callable[[bool], Awaitable[None]]) -> None:
        async with aclosing(self.bell.rings()) as rings:
            async for has_rung in rings:
                try:
                    await look(has_rung)
                except (KetchError, OSError) as error:
                    self.runtime.warn(f"The team could not be followed. {error}")

    async def _look(self, has_rung: bool) -> None:
        def read(books: Books) -> tuple[list[Agent], list[Team], bool]:
            teams = books.teams_of(self.id)
            needy = [each for each in books.children(self.id) if books.needs_worker(each)]
            return needy, teams, books.mail.would_wake(self.id)

        if self._was_rewound:
            self._was_rewound = False
            await self.review_merges()
        needy, teams, has_mail = await self.desk.read(read)
        await scratch.open_for(self.runtime, self.desk.root, teams)
        self.supervisor.keep_running(needy)
        if has_rung:
            self.runtime.bus.emit(TeamChanged())
        if has_mail:
            self.waiting.wake()
