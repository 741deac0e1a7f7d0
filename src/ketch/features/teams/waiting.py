"""Wait for agents, without a call to the model."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager

from ketch.engine.runtime import Runtime
from ketch.features.teams.bells import Bell
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import Agent, Wait
from ketch.features.teams.desk import Desk
from ketch.features.teams.supervisor import Supervisor

_MAIL = "You have mail."
_REMINDED = "teams"
_BUSY_RETRY_SECONDS = 1


class Waiting:
    def __init__(self, runtime: Runtime, desk: Desk, bell: Bell, supervisor: Supervisor) -> None:
        self._runtime = runtime
        self._desk = desk
        self._bell = bell
        self._supervisor = supervisor
        self._me = runtime.conversation.id
        self._waiters = 0
        # After a turn that was cancelled or failed, only the person starts the next.
        self._may_wake = runtime.launch.is_interactive
        self._is_in_turn = False
        runtime.seams.turn_openers.append(self._go_on)
        runtime.seams.request_checks.append(self._go_on)
        runtime.seams.turn_closers.append(self._close_turn)

    def wake(self) -> None:
        if not self._may_wake or self._is_in_turn:
            return
        if self._runtime.wake():
            self._may_wake = False
        else:  # a command holds the session
            asyncio.get_running_loop().call_later(_BUSY_RETRY_SECONDS, self._bell.ring)

    async def until(self, condition: Callable[[Books], bool]) -> None:
        if not await self._desk.read(condition):
            async with self._lending_slot():
                await self._rung_until(condition)

    async def before_stopping(self) -> str | None:
        """Where nothing could wake it later, a turn ends only when its agents have."""
        if self._runtime.launch.is_interactive:
            self._may_wake = True
            return None
        me = self._me
        children = await self._desk.read(lambda books: books.children(me))
        if not children:
            return None
        await self.until(lambda b: b.mail.would_wake(me) or not b.has_agents_at_work(me))
        if await self._desk.read(lambda books: books.mail.would_wake(me)):
            return _MAIL
        await self._supervisor.await_end(each for each in children if not each.team)
        return await self._loose_ends()

    async def _loose_ends(self) -> str | None:
        """It is told once. After that the person is."""
        ends = await self._desk.read(self._find_loose_ends)
        send_backs = self._runtime.turn.send_backs
        if ends and _REMINDED not in send_backs:
            send_backs[_REMINDED] = 1
            return f"No agent is working, and this run is about to end. {ends}"
        if ends:
            self._runtime.warn(f"The team is not done. {ends}")
        return None

    def _find_loose_ends(self, books: Books) -> str:
        def is_its_concern(agent: Agent) -> bool:
            return not (agent.purpose or books.is_disbanded(agent))

        children = [each for each in books.children(self._me) if is_its_concern(each)]
        theirs = {each.id for each in children}
        teams = {team.id for team in books.teams_led_by(self._me)}
        members = [a for a in books.descendants(self._me) if a.team and is_its_concern(a)]
        board = books.board_of(self._me)
        tasks = [t for t in board.open() if t.owner in theirs or (t.team in teams and not t.owner)]
        groups = {
            "Waiting for an answer": [a.name for a in children if a.waits_for in ("reply", "plan")],
            "Not merged": [each.name for each in members if each.has_unmerged_work],
            "Open tasks": [str(task.number) for task in tasks[:50]],
        }
        return " ".join(f"{what}: {', '.join(names)}." for what, names in groups.items() if names)

    @asynccontextmanager
    async def _lending_slot(self) -> AsyncIterator[None]:
        """Or agents that wait for their own could take up every place."""
        if self._runtime.launch.worker is None:
            yield
            return
        self._waiters += 1
        try:
            await self._wait_for("agents")
            yield
        finally:
            self._waiters -= 1
            if not self._waiters:
                await self._wait_for("slot")
        if not self._waiters:
            await self._rung_until(lambda books: books.agents[self._me].waits_for != "slot")

    async def _wait_for(self, what: Wait) -> None:
        def note(books: Books) -> None:
            if books.agents[self._me].state == "busy":
                books.agents[self._me].waits_for = what

        await self._desk.change(note)

    async def _rung_until(self, condition: Callable[[Books], bool]) -> None:
        async with aclosing(self._bell.rings()) as rings:
            async for _ in rings:
                if await self._desk.read(condition):
                    return

    async def _go_on(self) -> None:
        self._is_in_turn, self._may_wake = True, False

    def _close_turn(self) -> None:
        self._is_in_turn = False
        self._bell.ring()  # for mail that came after its last request
