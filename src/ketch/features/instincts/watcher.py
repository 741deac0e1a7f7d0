"""Follow a session: give the instincts that match, learn new ones, and confirm old ones."""

import asyncio
from collections.abc import Callable
from functools import cache
from typing import TypeVar

import msgspec

from ketch.engine.entries import UserInput, live_entries
from ketch.engine.events import Notice
from ketch.engine.runtime import Lesson, Runtime
from ketch.engine.tools import Invocation, ToolResult
from ketch.errors import KetchError
from ketch.features.instincts import book, noticing
from ketch.features.instincts.book import STEP, Instinct
from ketch.llm.messages import Message
from ketch.text import one_line, printable

T = TypeVar("T")
MAX_AT_ONCE = 3
# A success that comes later than this is no answer to the failure.
_MAX_STEPS_TO_FIX = 4
_TOLD_KEY = "instincts.told"


class _Failure(msgspec.Struct):
    command: str
    pattern: str
    # The responses of the instincts that matched it.
    advice: list[str]
    between: list[str] = []
    was_edited: bool = False


class Watcher:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._failure: _Failure | None = None
        self._warn_once = cache(runtime.warn)

    async def on_prompt(self, text: str) -> None:
        self._failure = None
        await self._remind(text)
        runtime = self._runtime
        may_correct = runtime.config.may_learn and runtime.conversation.view.last_reply is not None
        if may_correct and (lesson := noticing.from_correction(text, self._earlier_prompt)):
            await self.learn([lesson])

    def _earlier_prompt(self) -> str:
        entries = live_entries(self._runtime.conversation.entries)
        said = [each for each in entries if isinstance(each, UserInput)]
        return Message("user", said[-1].blocks).text if said else ""

    async def after_call(self, call: Invocation, result: ToolResult) -> None:
        command = (
            call.access.command if call.tool.name == "Bash" and not call.outlives_result else None
        )
        if result.is_error:
            advice = await self._remind(result.text)
            is_still_that = (
                self._failure and command and noticing.is_retry(self._failure.command, command)
            )
            if command and not is_still_that and len(command) <= noticing.MAX_COMMAND_CHARACTERS:
                pattern = noticing.error_pattern(result.text)
                self._failure = _Failure(command.strip(), pattern, advice) if pattern else None
        elif self._failure is not None and call.access.writes:
            self._failure.was_edited = True
        elif self._failure is not None and command and self._runtime.config.may_learn:
            await self._after_success(self._failure, command.strip(), call.only_reads)

    async def learn(self, lessons: list[Lesson]) -> list[Lesson]:
        """Gives those that were new."""
        usable = [each for lesson in lessons if (each := self._cleaned(lesson))]
        if not usable:
            return []
        new = await self._change(lambda known: [each for each in usable if book.learn(known, each)])
        for lesson in new or []:
            self._runtime.bus.emit(Notice(f"New instinct (see /instincts). {lesson.response}"))
        await self._mark_told([lesson.response for lesson in usable])
        return new or []

    async def unlearn(self, lessons: list[Lesson]) -> None:
        await self._change(lambda known: book.forget(known, lessons))

    async def _after_success(self, failure: _Failure, command: str, only_reads: bool) -> None:
        if not noticing.is_retry(failure.command, command):
            failure.was_edited |= not only_reads and noticing.is_edit(command)
            failure.between += [] if only_reads else [command]
            if len(failure.between) > _MAX_STEPS_TO_FIX:
                self._failure = None
            return
        self._failure = None
        lesson = noticing.from_fix(failure.pattern, failure.command, failure.between, command)
        steps = [*failure.between, *([command] if command != failure.command else [])]
        followed = [each for each in failure.advice if any(step in each for step in steps)]
        if followed:
            await self._change(lambda known: _use(known, followed, STEP))
        elif lesson is not None and not failure.was_edited:  # an edit cures it once and for all
            await self.learn([lesson])

    async def _remind(self, text: str) -> list[str]:
        """The responses of all that match. Each is told once, until a summary takes it away."""
        runtime = self._runtime

        def matching() -> list[str]:
            known = book.load(runtime.config.paths)
            stems = noticing.stems_of(text) if known else set()
            return [each.response for each in known if noticing.matches(each.pattern, stems)]

        found = await self._guarded(matching) or []
        told = runtime.conversation.recall(_TOLD_KEY, list[str]) or []
        if news := [response for response in found if response not in told][:MAX_AT_ONCE]:
            rows = "\n".join(f"- {response}" for response in news)
            runtime.tell_model(
                runtime.secrets.redact(f"From earlier sessions, if it applies:\n{rows}")
            )
            await self._mark_told(news)
            if runtime.settings.session_persist:
                await self._change(lambda known: _use(known, news, 0))
        return found

    async def _mark_told(self, responses: list[str]) -> None:
        conversation = self._runtime.conversation
        told = conversation.recall(_TOLD_KEY, list[str]) or []
        if conversation.entries:
            await conversation.remember(_TOLD_KEY, [*told, *responses], is_volatile=True)
        else:  # an empty session is not stored
            self._runtime.remember_with_note(_TOLD_KEY, responses)

    def _cleaned(self, lesson: Lesson) -> Lesson | None:
        """None if it is empty, too long, or holds a secret."""
        pattern, response = (printable(text).strip() for text in (lesson.pattern, lesson.response))
        has_secret = self._runtime.secrets.is_any_in(f"{pattern}\n{response}")
        if has_secret or not (0 < len(pattern) <= 300 and 0 < len(response) <= 700):
            return None
        return Lesson(one_line(pattern, 300), one_line(response, 700), lesson.category)

    async def _change(self, work: Callable[[list[Instinct]], T]) -> T | None:
        return await self._guarded(lambda: book.change(self._runtime.config.paths, work))

    async def _guarded(self, work: Callable[[], T]) -> T | None:
        try:
            return await asyncio.to_thread(work)
        except KetchError as error:
            self._warn_once(f"Instincts are left out. {error}")
            return None


def _use(known: list[Instinct], responses: list[str], change: float) -> None:
    for instinct in known:
        if instinct.response in responses:
            instinct.use(change)
