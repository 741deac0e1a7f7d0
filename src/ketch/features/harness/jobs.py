"""A run's work as tasks on the board, which hands them out and limits who works at once.

Each has a key. Asking for one that is completed gives its stored answer, so a run is resumed just
by going through it again.
"""

import asyncio
from collections.abc import Sequence
from functools import partial

from ketch.errors import KetchError
from ketch.features.harness import staffing
from ketch.features.harness.runs import JOB_KEY, job_of
from ketch.features.harness.staffing import Setback, Staffing
from ketch.features.teams.books import endings
from ketch.features.teams.books.board import Task
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.books.records import Agent
from ketch.features.teams.crew import Crew
from ketch.text import one_line, well_formed

_UNANSWERED = "Nobody can answer you. Decide by yourself, say what you decided, and finish."


class JobFailedError(KetchError):
    """Its agents have failed as often as they may."""


class Jobs:
    def __init__(self, crew: Crew, number: int) -> None:
        """`number` is that of the task that stands for the run."""
        self.number = number
        self.merging = asyncio.Lock()
        self._crew = crew
        self._desk = crew.desk
        self._run = str(number)
        self._numbers: dict[str, int] = {}
        # What is waited for, by a task's number: its agents, and whom to tell once they rest.
        self._watched: dict[int, tuple[Sequence[str], asyncio.Future[None]]] = {}
        self._staff: set[str] = set()

    async def load(self) -> None:
        await self._desk.change(self._take_over)

    def declare(self, books: Books, key: str, subject: str, after: Sequence[str] = ()) -> Task:
        """It is the lead's until it is staffed."""
        board = books.board_of(self._crew.id)
        if key in self._numbers:
            return board.get(self._numbers[key])
        task = Task(number=board.next_number(), subject=one_line(well_formed(subject), 200))
        task.owner, task.metadata = self._crew.id, {JOB_KEY: f"{self._run} {key}"}
        board.save(task)
        for other in after:
            board.block(task, board.get(self._numbers[other]))
        self._numbers[key] = task.number
        return task

    async def look_up(self, key: str) -> Task | None:
        """If it is completed."""
        if key not in self._numbers:
            return None
        task = await self._get(self._numbers[key])
        return task if task.status == "completed" else None

    async def begin(self, key: str) -> None:
        """For a step whose items have tasks of their own."""

        def start(books: Books) -> None:
            board = books.board_of(self._crew.id)
            if (task := board.get(self._numbers[key])).status == "pending":
                task.status = "in_progress"
                board.save(task)

        await self._desk.change(start)

    async def close(self, key: str, subject: str, report: str = "") -> None:
        """For what no agent does."""

        def complete(books: Books) -> None:
            task = self.declare(books, key, subject)
            task.subject, task.status, task.report = subject, "completed", report
            books.board_of(self._crew.id).save(task)

        await self._desk.change(complete)

    async def do(
        self, key: str, subject: str, prompt: str, who: Staffing, after: Sequence[str] = ()
    ) -> Task:
        """Returns it completed, with its agent's answer."""
        if done := await self.look_up(key):
            return done

        def offer(books: Books) -> tuple[int, list[str]]:
            task = self.declare(books, key, subject, after)
            task.description = well_formed(prompt)
            staff = staffing.assign(books, task, who)
            self._staff.update(staff)
            books.board_of(self._crew.id).save(task)
            return task.number, staff

        for _ in range(who.retries + 1):
            number, staff = await self._desk.change(offer)
            await self._until_rest(number, staff)
            if (task := await self._get(number)).status == "completed":
                return task
            setback = await self._desk.read(partial(staffing.setback, task=task, staff=staff))
            if not setback.may_retry:
                break
        await self._desk.change(lambda books: self._give_up(books, number, setback))
        raise JobFailedError(setback.cause)

    async def await_rest(self, agent: str) -> None:
        self._staff.add(agent)
        await self._crew.waiting.until(lambda books: not books.agents[agent].is_active)

    async def look(self) -> None:
        """At each change of the books. One reading serves all that is waited for."""
        watched = dict(self._watched)

        def read(books: Books) -> tuple[list[int], list[str]]:
            owners = books.board_of(self._crew.id).open_owners()
            active = {agent.id for agent in books.agents if agent.is_active}
            # One that has failed at a task is back once that is retried or given up.
            available = active | {*owners.values()}

            def rests(number: int, staff: Sequence[str]) -> bool:
                if number not in owners:
                    return True
                owner = owners[number]
                return owner not in active if owner else available.isdisjoint(staff)

            resting = [number for number, (staff, _) in watched.items() if rests(number, staff)]
            return resting, [a.id for a in books.children(self._crew.id) if self._waits_in_vain(a)]

        resting, waiting = await self._desk.read(read)
        for number in resting:
            if not watched[number][1].done():
                watched[number][1].set_result(None)
        for agent in waiting:
            await self._desk.change(partial(self._dismiss_question, agent=agent))

    async def stop(self) -> None:
        """Those in mid-turn go on from there when the run is resumed."""

        def shut_down(books: Books) -> list[Agent]:
            active = [books.agents[each] for each in self._staff if books.agents[each].is_active]
            for agent in active:
                endings.shut_down(books, agent)
            return active

        await self._crew.supervisor.drain(await self._desk.change(shut_down))

    def _take_over(self, books: Books) -> None:
        board = books.board_of(self._crew.id)
        for task in board.all():
            run, key = job_of(task)
            if run != self._run:
                continue
            self._numbers[key] = task.number
            if not task.owner:  # or a worker could claim it before its prompt is renewed
                self._take_back(books, task)

    def _give_up(self, books: Books, number: int, setback: Setback) -> None:
        """Its agent is then free for the other items."""
        task = books.board_of(self._crew.id).get(number)
        agent = books.agents.get(task.owner)
        self._take_back(books, task)
        if agent is not None and agent.team and not setback.ends_agent:
            staffing.revive(books, agent.id)

    def _take_back(self, books: Books, task: Task) -> None:
        if task.status == "pending":
            task.owner, task.team = self._crew.id, ""
            books.board_of(self._crew.id).save(task)

    async def _until_rest(self, number: int, staff: Sequence[str]) -> None:
        rested: asyncio.Future[None] = asyncio.Future()
        self._watched[number] = (staff, rested)
        self._crew.bell.ring()
        try:
            await rested
        finally:
            del self._watched[number]

    def _waits_in_vain(self, agent: Agent) -> bool:
        return agent.id in self._staff and agent.waits_for == "reply"

    def _dismiss_question(self, books: Books, agent: str) -> None:
        if self._waits_in_vain(books.agents[agent]):
            books.post(self._crew.id, agent, Letter("message", _UNANSWERED, _UNANSWERED))

    async def _get(self, number: int) -> Task:
        return await self._desk.read(lambda books: books.board_of(self._crew.id).get(number))
