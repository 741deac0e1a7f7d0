"""The one path that every tool call takes, from a model's request to a committed result."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Sequence
from enum import IntEnum, auto
from typing import Any, Literal, Protocol

import msgspec

from ketch.engine import arguments, resolving
from ketch.engine.bus import EventBus
from ketch.engine.caps import LEAN_CAP_BYTES, ReplyAllowance
from ketch.engine.conversation import NOT_RUN, Conversation
from ketch.engine.entries import CallResult, CallStarted
from ketch.engine.events import ToolFinished, ToolStarted
from ketch.engine.registry import ToolRegistry
from ketch.engine.secrets import Secrets
from ketch.engine.tools import COMMAND_CAP_BYTES, Invocation, Tool, ToolResult
from ketch.errors import KetchError, StorageError, ToolError
from ketch.llm.messages import Image, ToolCall
from ketch.store.outputs import OutputStore
from ketch.text import well_formed

log = logging.getLogger(__name__)
_REDACTED_INLINE = 64_000


class Before(IntEnum):
    EXPAND = auto()
    HOOKS = auto()
    PERMISSION = auto()
    CHECKPOINT = auto()


class After(IntEnum):
    SENSORS = auto()
    HOOKS = auto()
    REDACT = auto()
    FILTER = auto()


# A stage before the run stops the call by raising ToolError. Any other KetchError ends the turn,
# which after the run waits until the result is committed.
BeforeStage = Callable[[Invocation], Awaitable[None]]
AfterStage = Callable[[Invocation, ToolResult], Awaitable[ToolResult]]
CallOutcome = Literal["ok", "error", "refused", "invalid", "interrupted"]


class Watcher(Protocol):
    """Hears of every call. `invocation` is None for one that was malformed, or never came up."""

    def starting(self, invocation: Invocation) -> None: ...

    def ended(
        self, call: ToolCall, invocation: Invocation | None, outcome: CallOutcome
    ) -> None: ...


class _Progress(msgspec.Struct):
    is_judged: bool = True
    has_started: bool = False
    ends_turn: KetchError | None = None


class ToolPath:
    def __init__(
        self,
        conversation: Conversation,
        bus: EventBus,
        outputs: OutputStore,
        secrets: Secrets,
        lean: bool,
    ) -> None:
        self.registry = ToolRegistry()
        self._conversation = conversation
        self._bus = bus
        self._outputs = outputs
        self._secrets = secrets
        self.lean = lean
        self.watchers: list[Watcher] = []
        self._unreported: dict[str, ToolCall] = {}
        self._aside: set[str] = set()
        self._before: dict[Before, list[BeforeStage]] = {phase: [] for phase in Before}
        self._after: dict[After, list[AfterStage]] = {phase: [] for phase in After}
        self.add_after(After.REDACT, lambda _call, result: self._redacted(result))

    def add_before(self, phase: Before, stage: BeforeStage) -> None:
        self._before[phase].append(stage)

    def add_after(self, phase: After, stage: AfterStage) -> None:
        self._after[phase].append(stage)

    def cap(self, cap_bytes: int) -> int:
        return min(cap_bytes, LEAN_CAP_BYTES) if self.lean else cap_bytes

    def rewrite(self, invocation: Invocation, given: dict[str, Any]) -> None:
        """Give a call other arguments, before it is judged."""
        parsed = arguments.validate(invocation.tool, given)
        invocation.access = invocation.tool.access(parsed)
        invocation.arguments, invocation.input = parsed, given

    async def run(self, calls: list[ToolCall]) -> list[ToolResult]:
        """Run one reply's calls: read-only neighbours together, and the others in order."""
        self._unreported |= {call.id: call for call in calls}
        try:
            return await self._run_groups(calls)
        finally:
            for call in calls:
                if call.id in self._unreported:  # the turn ended before it came up
                    self._report(call, None, "interrupted")

    async def run_aside(self, name: str, given: dict[str, Any]) -> ToolResult:
        """A call of ketch's own. It takes the whole path, but is no part of the conversation."""
        call = ToolCall(_aside_id(), name, msgspec.json.encode(given).decode())
        self._aside.add(call.id)
        try:
            (result,) = await self.run([call])
        finally:
            self._aside.discard(call.id)
        return result

    async def run_checkpointed(self, tool: Tool[None]) -> ToolResult:
        """Work that the person has set up, such as a sensor. Undo covers it; nobody judges it."""
        invocation = Invocation(_aside_id(), tool, None, {}, tool.access(None))
        try:
            for before in self._before[Before.CHECKPOINT]:
                await before(invocation)
            return await tool.run(None, invocation)
        finally:
            await _close_bracket(invocation)

    async def follow(self, call: ToolCall, invocation: Invocation, is_judged: bool) -> ToolResult:
        """A foreign call, whose tool only waits for it. Unless it asks first, it is just noted."""
        allowance = ReplyAllowance(self._outputs, 1)
        return await self._carry_out(call, invocation, allowance, _Progress(is_judged=is_judged))

    async def _run_groups(self, calls: list[ToolCall]) -> list[ToolResult]:
        allowance = ReplyAllowance(self._outputs, len(calls))
        for call in calls:
            await self.registry.load(call.name)
            await self.registry.load(resolving.inner_call(self.registry, call).name)
        results: list[ToolResult] = []
        for group in resolving.groups(self.registry, calls):
            tasks = [asyncio.create_task(self._take(call, allowance)) for call in group]
            # gather cancels its tasks with it, and waits while they commit their results.
            for outcome in await asyncio.gather(*tasks, return_exceptions=True):
                if isinstance(outcome, BaseException):
                    raise outcome
                results.append(outcome)
        return results

    async def _take(self, call: ToolCall, allowance: ReplyAllowance) -> ToolResult:
        try:
            tool, parsed, given = resolving.resolve(self.registry, call)
            # Resolved now and not earlier, since the calls before it may have moved things.
            invocation = Invocation(call.id, tool, parsed, given, tool.access(parsed))
        except (ToolError, OSError) as error:
            self._bus.emit(ToolStarted(call.id, call.name, {}, ""))
            mistake = ToolResult(well_formed(str(error)), is_error=True)
            mistake = await allowance.fit(mistake, COMMAND_CAP_BYTES)
            self._report(call, None, "invalid")
            return await self._commit(call.id, call.name, mistake)
        self._bus.emit(
            ToolStarted(call.id, tool.name, given, well_formed(invocation.access.summary))
        )
        return await self._carry_out(call, invocation, allowance, _Progress())

    async def _carry_out(
        self, call: ToolCall, invocation: Invocation, allowance: ReplyAllowance, progress: _Progress
    ) -> ToolResult:
        tool = invocation.tool
        try:
            result = await self._through_stages(invocation, progress)
            result = msgspec.structs.replace(result, text=well_formed(result.text))
            result = await allowance.fit(result, self.cap(tool.cap_bytes))
            result, images = await _with_images(result)
        except asyncio.CancelledError:
            interrupted = f"{invocation.partial_output}\n[Interrupted. It may have run in part.]"
            text = well_formed(interrupted.lstrip()) if progress.has_started else NOT_RUN
            self._report(call, invocation, "interrupted")
            await self._commit(call.id, tool.name, ToolResult(text, is_error=True))
            raise
        except KetchError:
            self._report(call, invocation, "interrupted" if progress.has_started else "refused")
            raise
        ran: CallOutcome = "error" if result.is_error else "ok"
        self._report(call, invocation, ran if progress.has_started else "refused")
        await self._commit(call.id, tool.name, result, images)
        if progress.ends_turn is not None:
            raise progress.ends_turn
        return result

    async def _through_stages(self, invocation: Invocation, progress: _Progress) -> ToolResult:
        try:
            for stages in self._before.values() if progress.is_judged else ():
                for before in stages:
                    await before(invocation)
        except ToolError as error:
            return await self._redacted(ToolResult(str(error), is_error=True))
        try:
            result = await self._run_on_record(invocation, progress)
            for phase, after_stages in self._after.items():
                if phase is After.FILTER and invocation.access.is_foreign:
                    continue  # its model has had the result already
                for after in after_stages:
                    try:
                        result = await after(invocation, result)
                    except KetchError as error:
                        if phase >= After.REDACT:  # it must not be stored as it is
                            raise
                        progress.ends_turn = progress.ends_turn or error
            return result
        finally:
            await _close_bracket(invocation)

    async def _run_on_record(self, invocation: Invocation, progress: _Progress) -> ToolResult:
        for watcher in self.watchers:
            watcher.starting(invocation)
        may_leave_traces = invocation.tool.delegates or not invocation.tool.read_only
        if may_leave_traces and invocation.id not in self._aside:
            entry = CallStarted(invocation.id, is_bracketed=invocation.close_bracket is not None)
            if invocation.only_reads:
                self._conversation.append_soon(entry)  # a crash before it is in does no harm
            else:
                await self._conversation.append(entry)
        progress.has_started = True
        return await _run(invocation)

    async def _redacted(self, result: ToolResult) -> ToolResult:
        def redacted() -> ToolResult:
            diff = self._secrets.redact(result.diff) if result.diff else None
            text = self._secrets.redact(result.text)
            return msgspec.structs.replace(result, text=text, diff=diff)

        is_small = len(result.text) + len(result.diff or "") < _REDACTED_INLINE
        return redacted() if is_small else await asyncio.to_thread(redacted)

    def _report(self, call: ToolCall, invocation: Invocation | None, outcome: CallOutcome) -> None:
        self._unreported.pop(call.id, None)
        meant = call if invocation else resolving.inner_call(self.registry, call)
        for watcher in self.watchers:
            watcher.ended(meant, invocation, outcome)

    async def _commit(
        self, call_id: str, tool: str, result: ToolResult, images: Sequence[Image] = ()
    ) -> ToolResult:
        diff = well_formed(result.diff) if result.diff else None
        entry = CallResult(call_id, result.text, result.is_error, diff, list(images))
        try:
            if call_id not in self._aside:
                await self._conversation.append(entry)
        finally:
            self._bus.emit(ToolFinished(call_id, tool, result.text, result.is_error, diff))
        if result.on_delivered is not None:
            await result.on_delivered()
        return result


async def _close_bracket(invocation: Invocation) -> None:
    # Taken off, as it refers to the call, and that circle would keep whole files in memory.
    close, invocation.close_bracket = invocation.close_bracket, None
    if close is not None:
        await close()


def _aside_id() -> str:
    return f"aside_{os.urandom(8).hex()}"


async def _with_images(result: ToolResult) -> tuple[ToolResult, list[Image]]:
    if not result.images:
        return result, []
    from ketch.engine import images

    fitted, problems = await asyncio.to_thread(images.of_result, result.images)
    text = "\n".join([result.text, *(f"[Not attached: {problem}]" for problem in problems)])
    return msgspec.structs.replace(result, text=text, images=[]), fitted


async def _run(invocation: Invocation) -> ToolResult:
    try:
        return await invocation.tool.run(invocation.arguments, invocation)
    except StorageError:
        raise
    except ToolError as error:
        return ToolResult(str(error), is_error=True)
    except OSError as error:
        subject = f"{error.filename}: " if error.filename else ""
        return ToolResult(f"{subject}{error.strerror or error}.", is_error=True)
    except Exception as error:
        # One faulty tool must not end the turn.
        log.exception("The tool %s crashed", invocation.tool.name)
        return ToolResult(f"The tool failed: {type(error).__name__}: {error}", is_error=True)
