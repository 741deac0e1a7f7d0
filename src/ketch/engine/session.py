"""Turns commands into turns, and ends every turn with a result."""

import asyncio
import logging
import time

from ketch.engine.asking import Asker
from ketch.engine.entries import UserInput
from ketch.engine.events import (
    Answer,
    Cancel,
    Command,
    Outcome,
    Prompt,
    Result,
    RunCommand,
    SetMode,
    Steer,
    TakeBack,
    TurnStarted,
)
from ketch.engine.loop import run_turn
from ketch.engine.opening import (
    open_turn,
    queue_steer,
    take_back_steer,
    take_in_waiting_input,
    user_input,
    withdraw_steers,
)
from ketch.engine.runtime import Runtime
from ketch.engine.turn import Turn
from ketch.errors import ApprovalError, KetchError, LimitError, StorageError, UsageError
from ketch.text import well_formed

log = logging.getLogger(__name__)
_PROMPT_NOT_STORED = "The turn ended before the prompt was stored. Send it again."
_NOBODY_TO_ASK = (
    "A call needed an approval that nobody could give. "
    "Pass --permission-mode auto, --allowed-tools or --yolo, or run ketch in a terminal."
)


class EngineSession:
    def __init__(self, runtime: Runtime, timeout: float | None) -> None:
        self.runtime = runtime
        self._asker = Asker(runtime)
        self._timeout = timeout
        self._work: asyncio.Task[None] | None = None
        self._supervisor: asyncio.Task[None] | None = None
        self.is_busy = False
        runtime.commands.submit = lambda text: self.send(Steer(text))
        runtime.wake = self._wake

    def send(self, command: Command) -> None:
        match command:
            case Prompt():
                self._start(command)
            case Steer() if self.is_busy:
                queue_steer(self.runtime, Prompt(command.text, command.images))
            case Steer():
                self._start(Prompt(command.text, command.images))
            case TakeBack():
                take_back_steer(self.runtime)
            case RunCommand():
                self.runtime.commands.start(command, lambda: self.is_busy)
            case Cancel():
                self.runtime.commands.cancel()
                # Only once, so that a second Ctrl+C cannot cut short the saving of the first.
                if self._work is not None and not self._work.cancelling():
                    self._work.cancel()
            case Answer():
                self.runtime.approvals.answer(command)
            case SetMode():
                self.runtime.set_mode(command.mode)

    async def stop_turn(self) -> None:
        self.send(Cancel())
        await self.runtime.commands.stop()
        if self._supervisor is not None:
            await asyncio.shield(self._supervisor)

    def _wake(self) -> bool:
        is_free = not (self.is_busy or self.runtime.commands.holds_session)
        if is_free:
            self._start(None)
        return is_free

    def _start(self, prompt: Prompt | None) -> None:
        if self.is_busy:
            raise UsageError("A turn is running. Steer it, cancel it, or wait for its result.")
        if self.runtime.commands.holds_session:
            raise UsageError("A command is running. Cancel it, or wait for it to end.")
        entry = user_input(prompt) if prompt else None
        runtime = self.runtime
        runtime.turn = Turn()
        said = prompt or Prompt("")
        shown = (well_formed(said.text), len(said.images))
        runtime.bus.emit(TurnStarted(runtime.conversation.id, runtime.endpoint.name, *shown))
        self.is_busy = True
        self._work = asyncio.create_task(self._run(entry))
        self._supervisor = asyncio.create_task(self._supervise(self._work, entry))

    async def _run(self, prompt: UserInput | None) -> None:
        await open_turn(self.runtime, prompt)
        runner = self.runtime.seams.turn_runner
        await (runner() if runner else run_turn(self.runtime, self._asker))
        # With no await after the loop's last look at the inbox, no steer goes unanswered.
        if self.runtime.turn.lacked_approval:
            self._end("needs_approval", _NOBODY_TO_ASK)
        else:
            self._end("done", None)

    async def _supervise(self, work: asyncio.Task[None], prompt: UserInput | None) -> None:
        """Keep the time limit, and end a turn that did not reach its own end."""
        finished, _ = await asyncio.wait([work], timeout=self._timeout)
        if not finished:
            self.send(Cancel())
            await asyncio.wait([work])
        error = None if work.cancelled() else work.exception()
        if error is not None:
            ending = _failure(error)
        elif not work.cancelled():
            return
        elif finished:
            ending = "interrupted", "Interrupted. Go on with --continue."
        else:
            ending = "limit", f"Timed out after {self._timeout:g} s. Go on with --continue."
        if prompt is not None and not _is_refusal(error):
            self._warn_unless_stored(prompt)
        try:
            await self._tidy_up()
        except Exception as problem:  # noqa: BLE001 - whatever it is, the turn must have a result
            withdraw_steers(self.runtime)
            ending = _failure(problem)
        self._end(*ending)

    def _warn_unless_stored(self, prompt: UserInput) -> None:
        if not any(entry is prompt for entry in self.runtime.conversation.entries):
            self.runtime.warn(_PROMPT_NOT_STORED)

    async def _tidy_up(self) -> None:
        if unanswered := self.runtime.conversation.unanswered_calls():
            await self.runtime.conversation.append(*unanswered)
        # A steer that came too late for this turn is kept for the next.
        await take_in_waiting_input(self.runtime)

    def _end(self, outcome: Outcome, error: str | None) -> None:
        turn = self.runtime.turn
        result = Result(
            session_id=self.runtime.conversation.id,
            result=turn.answer_so_far(),
            is_error=outcome != "done",
            outcome=outcome,
            error=well_formed(error) if error else None,
            num_turns=turn.model_calls,
            duration_ms=round((time.monotonic() - turn.started) * 1000),
            usage=turn.spend.usage,
            total_cost_usd=turn.spend.cost_usd,
            permission_denials=turn.denials,
            structured_output=turn.structured_output,
        )
        self.is_busy = False
        self.runtime.bus.emit(result)
        for closer in self.runtime.seams.turn_closers:
            closer()


def _is_refusal(error: BaseException | None) -> bool:
    """Sending the prompt again would not help."""
    return isinstance(error, KetchError) and not isinstance(error, StorageError)


def _failure(error: BaseException) -> tuple[Outcome, str]:
    log.debug("The turn failed", exc_info=error)
    if isinstance(error, ApprovalError):
        return "needs_approval", str(error)
    if isinstance(error, KetchError):
        return "limit" if isinstance(error, LimitError) else "failed", str(error)
    return "failed", f"Internal error: {error!r}. Run with --verbose for the traceback."
