"""One run of a harness, from its first steps to its report."""

import asyncio

import msgspec

from ketch.config.pathglobs import PathGlob
from ketch.config.settings import READING_MODES
from ketch.engine import file_listing
from ketch.engine.events import Notice, Progress
from ketch.errors import ApprovalError
from ketch.features.harness import answers, outputs, runs
from ketch.features.harness.feature import Calling
from ketch.features.harness.graph import INPUT, VARIABLE, Files, Harness, Step
from ketch.features.harness.jobs import JobFailedError, Jobs
from ketch.features.harness.steps import Cast, Piece, StepRun
from ketch.features.teams.books.board import Task
from ketch.features.teams.books.books import Books
from ketch.features.teams.crew import Crew
from ketch.text import counted, one_line, well_formed

# With an agent for each, and with workers.
MAX_ITEMS, MAX_SHARED_ITEMS = 200, 2000
# Of one step's output in another's prompt. The rest is in its file.
PASSED_CHARACTERS = 60_000
_SKIPPED = "skipped"
_LISTING_SECONDS = 60


class Ending(msgspec.Struct, frozen=True):
    pieces: list[Piece] = []
    is_skipped: bool = False
    # Why it has failed, or was not reached.
    problem: str = ""

    @property
    def text(self) -> str:
        parts = []
        for piece in self.pieces:
            if piece.item is not None:
                parts.append(f"## {one_line(piece.item, 200)}")
            parts.append(piece.text)
            if piece.objection:
                parts.append(f"Still open after its last review:\n{piece.objection}")
        return "\n\n".join(parts)


class Outcome(msgspec.Struct, frozen=True):
    text: str
    is_finished: bool


class Run:
    def __init__(
        self, crew: Crew, harness: Harness, casts: dict[str, Cast], task: Task, called: Calling
    ) -> None:
        mark = runs.mark_of(task)
        assert mark is not None
        self._crew = crew
        self._runtime = crew.runtime
        self._harness = harness
        self._casts = casts
        self._only_reads = mark.only_reads
        for cast in casts.values() if mark.only_reads else ():
            cast.doer.may_write = False  # so it does not fail by changing nothing
        self._task = task
        self._called = called
        self._jobs = Jobs(crew, task.number)
        self._root = crew.runtime.workspace.root
        self._folder = outputs.folder_of(self._root, harness.name, mark.folder)
        self._endings: dict[str, asyncio.Task[Ending]] = {}
        self._values = {INPUT: task.description}
        self._ended = 0

    @classmethod
    async def open(
        cls, crew: Crew, harness: Harness, casts: dict[str, Cast], given: str, called: Calling
    ) -> "Run":
        runtime = crew.runtime
        tasks = await crew.desk.read(lambda books: books.board_of(crew.id).open())
        task = None if called.starts_afresh else runs.to_resume(reversed(tasks), harness, given)
        if task is not None and (cause := runs.why_void(task, runtime)):
            runtime.bus.emit(Notice(f"{harness.name} starts again, as {cause}."))
            given, task = task.description, None
        if task is None:
            folder = await asyncio.to_thread(outputs.new_run, runtime.workspace.root, harness.name)
            only_reads = runtime.mode in READING_MODES
            mark = runs.Mark(harness.name, runs.shape_of(harness), folder, only_reads)
            task = await crew.desk.change(lambda books: runs.begin(books, crew.id, mark, given))
        else:
            runtime.bus.emit(Notice(f"{harness.name} goes on where it stopped."))
        await runtime.conversation.append(runs.trace_of(task))
        return cls(crew, harness, casts, task, called)

    async def to_end(self) -> Outcome:
        await self._jobs.load()
        await self._crew.desk.change(self._declare_steps)
        steps = [step for stage in self._harness.stages() for step in stage]
        try:
            async with self._crew.watching(self._jobs.look):
                self._endings = {step.id: asyncio.create_task(self._take(step)) for step in steps}
                await asyncio.gather(*self._endings.values())
        except BaseException:
            for ending in self._endings.values():
                ending.cancel()
            await asyncio.gather(*self._endings.values(), return_exceptions=True)
            await self._jobs.stop()
            if self._runtime.launch.is_interactive:
                self._runtime.bus.emit(Notice(runs.reminder(self._harness.name)))
            raise
        return await self._outcome({step.id: self._endings[step.id].result() for step in steps})

    def _declare_steps(self, books: Books) -> None:
        for step in (step for stage in self._harness.stages() for step in stage):
            self._jobs.declare(books, step.id, step.id, self._harness.needs(step))

    async def _take(self, step: Step) -> Ending:
        needs = {
            each: await asyncio.shield(self._endings[each]) for each in self._harness.needs(step)
        }
        if broken := [name for name, ending in needs.items() if ending.problem]:
            return Ending(problem=f"not reached, as it needs {broken[0]}.")
        try:
            ending = await self._carry_out(step, needs)
        except (JobFailedError, ApprovalError) as error:
            self._called.lacked_approval |= isinstance(error, ApprovalError)
            return Ending(problem=str(error))
        self._ended += 1
        self._runtime.bus.emit(Progress(self._harness.name, self._ended, len(self._endings)))
        return ending

    async def _carry_out(self, step: Step, needs: dict[str, Ending]) -> Ending:
        if self._is_passed_over(step, needs):
            await self._jobs.close(step.id, f"{step.id} ({_SKIPPED})")
            return Ending(is_skipped=True)
        items = await self._items(step, needs)
        if items is not None:
            await self._jobs.begin(step.id)
        run = StepRun(
            self._crew, self._jobs, self._harness, step, self._casts[step.id], self._values
        )
        ending = Ending(await run.run(items, self._called.approves_plans, self._save))
        if items is not None:
            await self._jobs.close(step.id, f"{step.id} ({counted(len(items), 'item')})")
        path = await self._save(step, ending.text)
        text, rest = ending.text[:PASSED_CHARACTERS], ending.text[PASSED_CHARACTERS:]
        self._values[step.id] = f"{text}\n[The rest is in {path}. Read it.]" if rest else text
        return ending

    async def _save(self, step: Step, text: str) -> str:
        path = self._folder / f"{step.id}.md"
        await asyncio.to_thread(outputs.write, self._root, path, text)
        return well_formed(self._runtime.workspace.shown(path))

    def _is_passed_over(self, step: Step, needs: dict[str, Ending]) -> bool:
        if routers := self._harness.routers(step):
            picks = (
                answers.picks_in(p.text, r.route) or [] for r in routers for p in needs[r.id].pieces
            )
            return not any(step.id in each for each in picks)
        return bool(needs) and all(ending.is_skipped for ending in needs.values())

    async def _items(self, step: Step, needs: dict[str, Ending]) -> list[str] | None:
        if step.for_each is None:
            return None
        if step.source is not None:
            items = [
                i for piece in needs[step.source].pieces for i in answers.items_in(piece.text) or []
            ]
        elif isinstance(step.for_each, Files):
            items = await self._files(step, step.for_each.glob)
        elif isinstance(step.for_each, list):
            items = step.for_each
        else:
            items = [line.strip() for line in self._values[INPUT].split("\n") if line.strip()]
        most = MAX_SHARED_ITEMS if step.workers else MAX_ITEMS
        if len(items) > most:
            advice = "" if step.workers else f" With workers it may have {MAX_SHARED_ITEMS:,}."
            raise JobFailedError(f"it has {len(items):,} items, and may have {most:,}.{advice}")
        return items

    async def _files(self, step: Step, pattern: str) -> list[str]:
        """They are recorded, since the step itself may make or remove some."""
        key, workspace = f"{step.id} files", self._runtime.workspace
        if recorded := await self._jobs.look_up(key):
            return msgspec.json.decode(recorded.report, type=list[str])
        glob = PathGlob(
            VARIABLE.sub(lambda found: self._values.get(found[1], ""), pattern), self._root
        )
        listed = await file_listing.awaited(
            self._root, workspace.environ, _LISTING_SECONDS, "--sort=path", *file_listing.ONLY_OWN
        )

        def matching() -> list[str]:
            covered = (name for name in listed.names if glob.covers(self._root / name))
            return [well_formed(n) for n in covered if not workspace.hidden_by(self._root / n)]

        if not (names := await asyncio.to_thread(matching)):
            raise JobFailedError(f"no file matches {pattern}.")
        await self._jobs.close(
            key, f"{step.id}: list the files", msgspec.json.encode(names).decode()
        )
        return names

    async def _outcome(self, endings: dict[str, Ending]) -> Outcome:
        name, folder = self._harness.name, well_formed(self._runtime.workspace.shown(self._folder))
        if problems := [
            f"- {step}: {each.problem}" for step, each in endings.items() if each.problem
        ]:
            advice = f"What is done is in {folder}. Run it again to go on from there."
            return Outcome(
                "\n".join([f"{name} has stopped.", *problems, advice]), is_finished=False
            )
        await self._crew.desk.change(self._finish)
        parts = [f"{name} has finished. Each step's output is in {folder}."]
        if self._only_reads:
            parts.append("It was begun in a mode that allows no changes.")
        last = [step.id for step in self._harness.last_steps() if not endings[step.id].is_skipped]
        for step, ending in endings.items():
            objections = [piece.objection for piece in ending.pieces if piece.objection]
            if objections:
                self._runtime.warn(
                    f"{step} did not pass its last review: {one_line(objections[0], 300)}"
                )
            if step in last:
                parts.append(f"# {step}\n{self._values[step]}")
            elif objections:
                parts.append(
                    "\n".join([f"# Still open after the last review of {step}", *objections])
                )
        return Outcome("\n\n".join(parts), is_finished=True)

    def _finish(self, books: Books) -> None:
        self._task.status = "completed"
        books.board_of(self._crew.id).save(self._task)
