"""One prompt from an editor, run as a turn or as a slash command."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial

from acp.schema import StopReason

from ketch.api import Session
from ketch.engine.events import NEW_SESSION
from ketch.errors import KetchError, UsageError
from ketch.events import CommandFinished, Event, Result, TurnStarted
from ketch.frontends import mentioning, typed
from ketch.frontends.acp import calls, failures
from ketch.frontends.acp.content import Input
from ketch.frontends.acp.relay import Relay
from ketch.frontends.acp.transcript import message, remark
from ketch.frontends.wording import failure_of_command


class Prompting:
    def __init__(self, session: Session, relay: Relay) -> None:
        self._session = session
        self._relay = relay
        self.is_cancelled = False

    async def run(self, given: Input) -> StopReason:
        start = await self._prepared(given)
        if self.is_cancelled:
            return "cancelled"
        last = await self._follow(start())
        await self._relay.send_status()
        await self._relay.send_commands()
        if self.is_cancelled:
            await self._relay.end_calls()
            return "cancelled"
        if isinstance(last, CommandFinished):
            await self._show(last)
            return "end_turn"
        if last.outcome != "done":
            await self._relay.end_calls()
        reason = failures.stop_reason(last)
        if last.error:
            await self._relay.send(remark(last.error))
        return reason

    async def _prepared(self, given: Input) -> Callable[[], AsyncGenerator[Event]]:
        session = self._session
        if given.typed.startswith("!"):
            return partial(session.command, f"/shell {given.typed[1:]}")
        if await typed.is_command_of(session, given.typed):
            return partial(session.command, given.text)
        # Even a line for one agent goes through the lead, as an editor shows work only in a turn.
        mentioned = await mentioning.in_line(session, given.typed)
        await self._attach([*given.files, *mentioned.files])
        return partial(session.prompt, given.text + mentioned.handover, images=given.images)

    async def _attach(self, names: list[str]) -> None:
        for name in dict.fromkeys(names):
            if self.is_cancelled:
                return
            finished = await self._follow(self._session.command(f"/attach {name}"))
            if finished.error:
                await self._relay.send(remark(f"Not attached: {finished.error}"))

    async def _follow(self, events: AsyncGenerator[Event]) -> CommandFinished | Result:
        last = None
        async with aclosing(events):
            async for last in events:
                if isinstance(last, TurnStarted) and self.is_cancelled:
                    self._session.cancel()  # the cancel came before there was a turn to stop
                await self._relay.catch_up(last.seq)
        if not isinstance(last, CommandFinished | Result):
            raise KetchError("The session has been closed.")
        return last

    async def _show(self, finished: CommandFinished) -> None:
        require_success(finished)
        if finished.text:
            is_prose = finished.format == "markdown"
            text = finished.text if is_prose else calls.fenced(finished.text, finished.format)
            await self._relay.send(message(text))
        if advice := _advice(finished):
            await self._relay.send(remark(advice))


def require_success(finished: CommandFinished) -> None:
    if finished.error is not None:
        kind = UsageError if finished.is_usage_error else KetchError
        raise kind(failure_of_command(finished.command, finished.error))


def _advice(finished: CommandFinished) -> str | None:
    """The protocol has no way to switch the editor's session, or to redraw it."""
    if finished.open_session == NEW_SESSION:
        return "Start a new session from the editor."
    if finished.open_session:
        return "Open it from the editor's list of sessions."
    if finished.history_changed:
        return "The editor still shows messages that no longer count, until you reopen the session."
    return None
