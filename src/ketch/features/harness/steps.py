"""Carry out one step: its items, their reviews, its approval and its merges."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

import msgspec

from ketch.engine.events import PlanRequest
from ketch.errors import ApprovalError
from ketch.features.harness import answers, merging, staffing
from ketch.features.harness.graph import INPUT, ITEM, MAX_ROUNDS, VARIABLE, Harness, Step
from ketch.features.harness.jobs import JobFailedError, Jobs
from ketch.features.harness.staffing import Staffing
from ketch.features.teams.books import hiring
from ketch.features.teams.books.board import Task
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import Agent
from ketch.features.teams.crew import Crew
from ketch.store.ledger import new_id
from ketch.text import one_line

MAX_PLAN_REVISIONS = 10
_HEADINGS = {INPUT: "The request", ITEM: "Your item"}


class Cast(msgspec.Struct, frozen=True):
    """What a step's agents are like."""

    doer: Agent
    reviewer: Agent | None


class Piece(msgspec.Struct):
    """What a step, or one of its items, has come to."""

    key: str
    item: str | None
    text: str = ""
    # The latest task of the agent that did it.
    last_key: str = ""
    agent: str = ""
    # What its reviewer still objected to at the last round.
    objection: str = ""


class StepRun:
    def __init__(
        self,
        crew: Crew,
        jobs: Jobs,
        harness: Harness,
        step: Step,
        cast: Cast,
        values: Mapping[str, str],
    ) -> None:
        """`values` has the input, and the output of each step before it."""
        self._crew = crew
        self._jobs = jobs
        self._harness = harness
        self._step = step
        self._cast = cast
        self._values = values
        self._pool: Staffing | None = None
        self._reviewers: set[str] = set()

    async def run(
        self,
        items: list[str] | None,
        approves_plans: bool,
        save: Callable[[Step, str], Awaitable[object]],
    ) -> list[Piece]:
        step = self._step
        if items is None:
            pieces = [Piece(step.id, None)]
            await self._produce(pieces[0])
            if step.plan_approval:
                await save(step, pieces[0].text)  # so that it can be read if the run stops here
                await self._get_approval(pieces[0], approves_plans)
        else:
            pieces = [Piece(f"{step.id}/{at}", item) for at, item in enumerate(items, 1)]
            await self._produce_all(pieces)
        if step.isolation:
            for agent in dict.fromkeys(piece.agent for piece in pieces):
                await merging.merge(self._crew, self._jobs, agent)
        await self._disband_pool()
        for reviewer in self._reviewers:  # whose worktree has the work that is merged now
            await self._jobs.await_rest(reviewer)
            await self._crew.supervisor.tidy(reviewer)
        return pieces

    async def _produce_all(self, pieces: list[Piece]) -> None:
        """One that fails does not stop the others."""
        if self._step.workers and pieces and not await self._jobs.look_up(self._step.id):
            size = min(self._step.workers, len(pieces))
            self._pool = await self._crew.desk.change(lambda books: self._pool_of(books, size))
        endings = await asyncio.gather(*map(self._produce, pieces), return_exceptions=True)
        failed = [(piece, e) for piece, e in zip(pieces, endings, strict=True) if e is not None]
        for _, error in failed:
            if not isinstance(error, JobFailedError):
                raise error
        if failed:
            names = ", ".join(one_line(piece.item or "", 40) for piece, _ in failed[:10])
            raise JobFailedError(f"{len(failed)} of {len(pieces)} items ({names}): {failed[0][1]}")

    async def _produce(self, piece: Piece) -> None:
        who = self._pool or Staffing(self._cast.doer, retries=self._step.retries)
        prompt = f"{self._filled(self._step.prompt, piece)}\n\n{self._advice()}".strip()
        needs = [] if piece.item is None else self._harness.needs(self._step)
        task = await self._jobs.do(piece.key, self._subject(piece), prompt, who, needs)
        self._take(piece, piece.key, task)
        await self._review(piece)
        await self._get_readable(piece, "answer")

    async def _review(self, piece: Piece) -> None:
        review = self._step.review_until
        if review is None:
            return
        who = Staffing(self._cast.reviewer, retries=self._step.retries)
        task = f"The task was:\n{self._filled(self._step.prompt, piece)}"
        opening = f"{self._filled(review.prompt, piece, adds_context=False)}\n\n{task}"
        for number in range(1, review.rounds + 1):
            prompt = f"{opening}\n\nIts agent reports:\n{piece.text}\n\n{answers.VERDICT_ADVICE}"
            subject = self._subject(piece, f"review {number}")
            done = await self._jobs.do(
                f"{piece.key} review {number}", subject, prompt, who, [piece.last_key]
            )
            self._reviewers.add(done.owner)
            if answers.has_passed(done.report):
                return
            if number == review.rounds:
                piece.objection = done.report or "No verdict."
                return
            who, opening = self._again(done.owner), "Review it again."
            findings = f"A review of your work found this:\n{done.report}"
            await self._follow_up(
                piece, f"revision {number}", f"{findings}\n\nMend it, and report in full again."
            )

    async def _get_readable(self, piece: Piece, label: str) -> None:
        for number in range(1, MAX_ROUNDS):
            if self._is_readable(piece.text):
                return
            await self._follow_up(
                piece, f"{label} {number}", "ketch cannot read that answer. Give it again."
            )
        if not self._is_readable(piece.text):
            raise JobFailedError(
                f"its agent was asked {MAX_ROUNDS} times in vain: {self._advice()}"
            )

    async def _get_approval(self, piece: Piece, is_given: bool) -> None:
        for number in range(1, MAX_PLAN_REVISIONS + 1):
            key, subject = f"{piece.key} approval {number}", self._subject(piece, "approval")
            if (answered := await self._jobs.look_up(key)) is not None:
                feedback = answered.report
            else:
                feedback = "" if is_given else await self._ask(piece.text)
                await self._jobs.close(key, subject, feedback)
            if not feedback:
                return
            await self._follow_up(
                piece,
                f"plan {number + 1}",
                f"The user says: {feedback}\n\nGive the whole plan again.",
            )
            await self._get_readable(piece, f"plan {number + 1} answer")
        raise JobFailedError(f"its plan was sent back {MAX_PLAN_REVISIONS} times.")

    async def _ask(self, plan: str) -> str:
        """Returns the person's feedback, or nothing if they approve."""
        approvals = self._crew.runtime.approvals
        if not approvals.can_ask(PlanRequest):
            raise ApprovalError(
                "its plan needs your approval. Run it in a terminal, or with --yes."
            )
        answer = await approvals.ask(PlanRequest(new_id(), plan, None))
        if not (answer.allow or answer.reason.strip()):
            raise JobFailedError("you rejected its plan.")
        if answer.allow and answer.always and self._crew.runtime.mode == "default":
            self._crew.runtime.set_mode("acceptEdits")
        return "" if answer.allow else answer.reason

    async def _disband_pool(self) -> None:
        if (pool := self._pool) is not None:
            members = await self._crew.desk.change(
                lambda b: hiring.delete_team(b, b.teams[pool.team])
            )
            await self._crew.supervisor.drain(members)
            for member in members:
                await self._crew.supervisor.tidy(member.id)

    async def _follow_up(self, piece: Piece, label: str, prompt: str) -> None:
        key, prompt = f"{piece.key} {label}", f"{prompt} {self._advice()}".strip()
        task = await self._jobs.do(
            key, self._subject(piece, label), prompt, self._again(piece.agent)
        )
        self._take(piece, key, task)

    def _pool_of(self, books: Books, size: int) -> Staffing:
        name = staffing.pool_name(self._step.id, self._jobs.number)
        return staffing.pool(books, self._cast.doer, name, size, self._step.retries)

    def _again(self, agent: str) -> Staffing:
        return Staffing(existing=[agent], retries=self._step.retries)

    def _take(self, piece: Piece, key: str, task: Task) -> None:
        piece.text, piece.agent, piece.last_key = task.report, task.owner, key

    def _subject(self, piece: Piece, label: str = "") -> str:
        what = ", ".join(filter(None, [one_line(piece.item or "", 60), label]))
        return f"{self._step.id}: {what}" if what else self._step.id

    def _advice(self) -> str:
        if self._step.route:
            return answers.route_advice(self._step.route)
        return answers.LIST_ADVICE if self._harness.gives_list(self._step) else ""

    def _is_readable(self, text: str) -> bool:
        if self._step.route:
            return answers.picks_in(text, self._step.route) is not None
        return not self._harness.gives_list(self._step) or answers.items_in(text) is not None

    def _filled(self, prompt: str, piece: Piece, adds_context: bool = True) -> str:
        """In one pass, so that an output with braces in it stays text."""
        values = {**self._values, ITEM: piece.item or ""}
        named = VARIABLE.findall(prompt)
        parts = [
            VARIABLE.sub(lambda found: values.get(found[1], "[That step was skipped.]"), prompt)
        ]
        if adds_context:
            is_handed_its_part = isinstance(self._step.for_each, str)
            needs = self._step.needs or ([] if is_handed_its_part else [INPUT])
            wanted = [*([] if piece.item is None else [ITEM]), *needs]
            rest = [name for name in wanted if name not in named and values.get(name)]
            parts += [
                f"# {_HEADINGS.get(name) or f'From the step {name}'}\n{values[name]}"
                for name in rest
            ]
        return "\n\n".join(parts)
