"""A run's work as tasks on the board, which hands them out and limits who works at once.

Each has a key. Asking for one that is completed gives its stored answer, so a run is resumed just
by going through it again.
"""

import asyncio
from collections.abc import Sequence
from functools import partial

import msgspec

from ketch.errors import KetchError
from ketch.features.teams.books import endings, hiring
from ketch.features.teams.books.board import Task
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.books.records import Agent
from ketch.features.teams.crew import Crew
from ketch.store.ledger import new_id
from ketch.text import one_line, well_formed

PURPOSE = "harness"
_KEY, _STAFF = "harness", "agents"
_UNANSWERED = "Nobody can answer you. Decide by yourself, say what you decided, and finish."


class JobFailedError(KetchError):
    """Its agents have failed as often as they may."""


class Staffing(msgspec.Struct, frozen=True):
    """Who does a job: a new agent like this one, or else those that exist already."""

    like: Agent | None = None
    existing: Sequence[str] = ()
    # With several, it goes to whichever member of this team is free.
    team: str = ""
    retries: int = 1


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
        for task in await self._desk.read(lambda books: books.board_of(self._crew.id).all()):
            run, _, key = str(task.metadata.get(_KEY, "")).partition(" ")
            if run == self._run:
                self._numbers[key] = task.number

    def declare(self, books: Books, key: str, subject: str, after: Sequence[str] = ()) -> Task:
        """It is the lead's until it is staffed."""
        board = books.board_of(self._crew.id)
        if key in self._numbers:
            return board.get(self._numbers[key])
        task = Task(number=board.next_number(), subject=one_line(well_formed(subject), 200))
        task.owner, task.metadata = self._crew.id, {_KEY: f"{self._run} {key}"}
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

    async def close(self, key: str, subject: str, report: str = "") -> None:
        """For what no agent does."""

        def complete(books: Books) -> None:
            task = self.declare(books, key, subject)
            task.subject, task.status, task.report = subject, "completed", report
            books.board_of(self._crew.id).save(task)

        await self._desk.change(complete)

    async def do(
        self, key: str, subject: str, prompt: str, staffing: Staffing, after: Sequence[str] = ()
    ) -> Task:
        """Returns it completed, with its agent's answer."""
        if done := await self.look_up(key):
            return done

        def offer(books: Books) -> tuple[int, list[str]]:
            task = self.declare(books, key, subject, after)
            task.description = well_formed(prompt)
            return task.number, self._staff_up(books, task, staffing)

        for _ in range(staffing.retries + 1):
            number, staff = await self._desk.change(offer)
            await self._until_rest(number, staff)
            if (task := await self._get(number)).status == "completed":
                return task
            cause, is_final = await self._desk.read(partial(_cause, staff=staff))
            if is_final:
                break
        raise JobFailedError(cause)

    async def await_rest(self, agent: str) -> None:
        self._staff.add(agent)
        await self._crew.waiting.until(lambda books: not _is_active(books.agents[agent]))

    async def look(self) -> None:
        """At each change of the books. One reading serves all that is waited for."""
        watched = dict(self._watched)

        def read(books: Books) -> tuple[list[int], list[str]]:
            board = books.board_of(self._crew.id)
            resting = [
                number
                for number, (staff, _) in watched.items()
                if not board.get(number).is_open
                or not any(_is_active(books.agents[a]) for a in staff)
            ]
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
            active = [books.agents[each] for each in self._staff if _is_active(books.agents[each])]
            for agent in active:
                endings.shut_down(books, agent)
            return active

        await self._crew.supervisor.drain(await self._desk.change(shut_down))

    def _staff_up(self, books: Books, task: Task, staffing: Staffing) -> list[str]:
        staff = [*staffing.existing] or [*task.metadata.get(_STAFF, [])]
        if not staff:
            assert staffing.like is not None
            staff = [hire(books, staffing.like).id]
        self._staff.update(staff)
        for agent in (books.agents[each] for each in staff):
            if agent.is_out and not books.is_disbanded(agent):
                agent.state, agent.deaths = "idle", 0
        if task.status == "pending":
            task.owner, task.team = ("", staffing.team) if staffing.team else (staff[0], "")
        task.metadata |= {} if staffing.team else {_STAFF: staff}
        books.board_of(self._crew.id).save(task)
        return staff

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


def hire(books: Books, like: Agent, team: str = "") -> Agent:
    taken = {each.name for each in books.children(like.parent)}
    names = (like.name, *(f"{like.name}-{number}" for number in range(2, len(taken) + 2)))
    agent = msgspec.structs.replace(like, id=new_id(), board=books.board_of(like.parent).id)
    agent.name = next(name for name in names if name not in taken)
    hiring.add(books, agent, books.teams[team] if team else None)
    return agent


def _is_active(agent: Agent) -> bool:
    return agent.state == "busy" or agent.waits_for in ("slot", "reply")


def _cause(books: Books, staff: Sequence[str]) -> tuple[str, bool]:
    """Why a job is not done, and whether another try would be of no use."""
    agents = [books.agents[each] for each in staff]
    failed = next((each for each in agents if each.state == "failed"), None)
    if failed is None:
        return "it was stopped, or its task was taken away.", True
    receipt = books.latest_receipt(failed)
    return failed.error, receipt is not None and receipt.outcome in ("limit", "needs_approval")
