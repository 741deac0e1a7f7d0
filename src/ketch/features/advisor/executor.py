"""The advisor tool, its caps, and the review that an executor must not skip."""

import asyncio
import re

from ketch.config.settings import AdvisorSettings
from ketch.engine.entries import (
    CallResult,
    Entry,
    ModelReply,
    Note,
    State,
    TurnBegan,
    UserInput,
    live_positions,
)
from ketch.engine.events import Notice
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Invocation, Tool, ToolResult, prose
from ketch.errors import KetchError, StorageError, ToolError
from ketch.features.advisor import briefs
from ketch.features.advisor.briefs import Brief
from ketch.features.advisor.feature import PURPOSE
from ketch.features.teams import spawning
from ketch.features.teams.books import endings, hiring
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import Agent
from ketch.features.teams.feature import Teams
from ketch.features.teams.templates import Member
from ketch.text import one_line

USES_IN_A_TASK = 2
# It is asked for 100. This only bounds what one that rambles costs the executor.
MAX_WORDS = 200
_USE_KEY = "advisor.use"


class Executor:
    def __init__(self, runtime: Runtime, settings: AdvisorSettings) -> None:
        self._runtime = runtime
        self._settings = settings

    def plug_in(self) -> None:
        prefix, description = self._runtime.conversation.prefix, prose(__file__, "advisor.md")
        tool = Tool(
            name="advisor",
            description=description,
            parameters=Brief,
            run=self._run,
            access=lambda given: Access(given.mode),
            internal=True,
            # A resumed session's list is frozen, so there it is announced behind the gateway.
            listed=prefix is None or any(each.name == "advisor" for each in prefix.tools),
        )
        self._runtime.tools.registry.add(tool)
        self._runtime.seams.stop_checks.append(self._review_if_skipped)

    async def _run(self, given: Brief, _call: Invocation) -> ToolResult:
        given.require_whole()
        if obstacle := self._obstacle(given.mode):
            raise ToolError(f"{obstacle} Go on by your own judgement.")
        try:
            diff = await self._diff() if given.mode == "review" else ""
            return ToolResult(await self._consult(given, diff))
        except StorageError:
            raise
        except KetchError as error:
            raise ToolError(f"The advisor failed: {error} Go on without it.") from error

    async def _review_if_skipped(self) -> str | None:
        runtime = self._runtime
        if "review" in self._uses(self._task_start()) or self._obstacle("review"):
            return None
        if not (diff := await self._diff()):
            return None
        runtime.bus.emit(Notice("Asking the advisor for a review."))
        try:
            brief = Brief("review", execution_summary=runtime.turn.answer)
            verdict = await self._consult(brief, diff)
        except StorageError:
            raise
        except KetchError as error:
            runtime.warn(f"The advisor failed, so this is not reviewed. {error}")
            return None
        runtime.bus.emit(Notice(f"The advisor says: {one_line(verdict, 300)}"))
        if re.match(r"\W*PASS\b", verdict):
            return None
        return f"Your advisor has reviewed your changes:\n{verdict}\nAct on that, or say why not."

    def _obstacle(self, mode: str) -> str | None:
        uses = self._uses(self._task_start())
        if len(uses) >= USES_IN_A_TASK:
            return "The advisor has been consulted twice for this task."
        if 0 < self._settings.max_uses <= len(self._uses(0)):
            return f"The advisor has been consulted {self._settings.max_uses} times, its limit."
        if mode == "plan" and "plan" in uses:
            return "This task's other consultation is kept for the review."
        return None

    def _uses(self, since: int) -> list[str]:
        """Their modes. Those that were undone count too, as they were paid for."""
        entries = self._runtime.conversation.entries[since:]
        return [str(e.value) for e in entries if isinstance(e, State) and e.key == _USE_KEY]

    def _task_start(self) -> int:
        """At the prompt that began a turn (no steer does), or the mail that handed it a task."""
        entries, start = self._runtime.conversation.entries, 0
        is_opening = False
        for position in live_positions(entries):
            entry = entries[position]
            if _is_assignment(entry) or (is_opening and isinstance(entry, UserInput)):
                start = position
            if isinstance(entry, TurnBegan | ModelReply):
                is_opening = isinstance(entry, TurnBegan)
        return start

    async def _diff(self) -> str:
        runtime, start = self._runtime, self._task_start()
        if runtime.seams.diff_since is not None:
            return await runtime.seams.diff_since(start)
        results = (e for e in runtime.conversation.entries[start:] if isinstance(e, CallResult))
        return "\n".join(each.diff for each in results if each.diff)

    async def _consult(self, brief: Brief, diff: str) -> str:
        runtime, start = self._runtime, self._task_start()
        member = Member("", self._settings.subagent_type, self._settings.model)
        await runtime.conversation.append(State(_USE_KEY, brief.mode))
        advisor = await spawning.describe(runtime, member, is_teammate=False)
        advisor.purpose, advisor.state, advisor.may_write = PURPOSE, "new", False
        advisor.description = f"A {brief.mode}"
        entries = runtime.conversation.entries[:]
        live = live_positions(entries)
        earlier = [entries[at] for at in live if at < start]
        task = [entries[at] for at in live if at >= start]

        def prompt() -> str:
            redact = runtime.secrets.redact
            # The diff first, since a secret that has been cut in two is not recognised.
            return redact(briefs.prompt_for(brief, earlier, task, redact(diff)))

        return _shortened(await self._answer_of(advisor, await asyncio.to_thread(prompt)))

    async def _answer_of(self, advisor: Agent, prompt: str) -> str:
        teams: Teams = self._runtime.services[Teams]
        crew = await teams.crew()

        def hire(books: Books) -> None:
            hiring.add(books, advisor, None)
            books.set_prompt(advisor, prompt)

        await crew.desk.change(hire)
        try:
            await crew.waiting.until(lambda books: books.agents[advisor.id].is_through)
        except asyncio.CancelledError:
            await crew.desk.change(lambda books: endings.shut_down(books, books.agents[advisor.id]))
            raise
        ended, letter = await crew.desk.read(
            lambda books: (books.agents[advisor.id], books.mail.latest(advisor.id, crew.id))
        )
        if ended.state != "complete" or letter is None or not letter.text.strip():
            raise KetchError(ended.error or "It gave no answer.")
        return letter.text.strip()


def _shortened(answer: str) -> str:
    words = list(re.finditer(r"\S+", answer))
    if len(words) <= MAX_WORDS:
        return answer
    return f"{answer[: words[MAX_WORDS - 1].end()]} [...]"


def _is_assignment(entry: Entry) -> bool:
    envelope = entry.envelope if isinstance(entry, Note) else None
    return envelope is not None and envelope.kind == "task_assignment"
