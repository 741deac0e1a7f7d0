"""Follow one worker from its start to its end, and put its requests to the person."""

import asyncio
import time
from contextlib import aclosing

import msgspec

from ketch.engine import events
from ketch.engine.events import MAIN_AGENT, AgentEvent, Answer, Command, Request
from ketch.engine.runtime import Runtime
from ketch.engine.status import Receipt
from ketch.engine.workers import Ended, Heartbeat, Worker
from ketch.errors import KetchError, StorageError
from ketch.features.teams import specs
from ketch.features.teams.backends.choosing import FLEET, IN_PROCESS, Backends, backend_for
from ketch.features.teams.books import endings, turns
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.books.records import Agent
from ketch.features.teams.desk import Desk
from ketch.features.teams.git.line import Line
from ketch.text import one_line, well_formed

# A process has first to load, which a busy machine makes slow.
_LEAST_START_SECONDS = 60


class Run:
    def __init__(self, runtime: Runtime, desk: Desk, agent: Agent) -> None:
        self._runtime = runtime
        self._desk = desk
        self._agent = agent
        self._worker: Worker | None = None
        self._asking: dict[str, asyncio.Task[None]] = {}
        self._heard = 0

    def send(self, command: Command) -> None:
        if self._worker is not None:
            self._worker.send(command)

    def kill(self) -> None:
        if self._worker is not None:
            self._worker.kill()

    async def follow(self, backends: Backends, line: Line) -> None:
        agent, runtime = self._agent, self._runtime
        about = {"agent_id": agent.address, "agent_type": agent.type, "agent_name": agent.name}
        try:
            await runtime.announce("SubagentStart", about)
            self._worker = await self._start(backends, line)
            ending = await self._until_end(self._worker)
            if ending.receipt.outcome == "died":
                raise KetchError(ending.receipt.error)
            if not ending.is_recorded:
                await self._close_turn(ending.receipt)
        except StorageError:
            raise
        except (KetchError, OSError) as error:
            await self._after_mishap(well_formed(str(error)).rstrip("."))
        await runtime.announce("SubagentStop", about)

    async def _start(self, backends: Backends, line: Line) -> Worker:
        agent, runtime = self._agent, self._runtime
        if runtime.settings.teammate_mode == FLEET and agent.backend != FLEET:
            backend = IN_PROCESS  # the fleet lacks what it has said and done here
        else:
            backend = await asyncio.to_thread(backend_for, runtime, bool(agent.team))
        backend = await backends.still_running(agent) or backend
        has_writers = await self._desk.read(lambda b: any(a.is_isolated for a in b.agents))
        if not agent.worktree and (agent.is_isolated or (agent.shares_board and has_writers)):
            await line.advance()  # which its worktree starts from
        if backend != agent.backend:
            await self._desk.change(lambda books: setattr(self._me(books), "backend", backend))
        return backends.worker(backend, specs.for_agent(runtime, agent, self._desk.root, backend))

    async def _until_end(self, worker: Worker) -> Ended:
        seconds = self._runtime.settings.agent_timeout
        try:
            async with asyncio.timeout(None) as limit, aclosing(worker.reports()) as reports:
                watchdog = asyncio.create_task(self._watch(limit, seconds))
                try:
                    async for report in reports:
                        self._heard += 1
                        if isinstance(report, Ended):
                            return report
                        if not isinstance(report, Heartbeat):
                            self._pass_on(report)
                finally:
                    for task in (watchdog, *self._asking.values()):
                        task.cancel()
        except TimeoutError:
            raise KetchError(f"it gave no heartbeat for {seconds:g} s") from None
        raise KetchError("it ended without a receipt")

    async def _watch(self, limit: asyncio.Timeout, seconds: float) -> None:
        """It counts its own looks, and not the time, in which this process too may have stood."""
        began, silent_looks = time.monotonic(), 0
        while silent_looks < specs.BEATS_IN_TIMEOUT:
            before = self._heard
            await asyncio.sleep(seconds / specs.BEATS_IN_TIMEOUT)
            is_loading = not self._heard and time.monotonic() - began < _LEAST_START_SECONDS
            silent_looks = 0 if is_loading or self._heard > before else silent_looks + 1
        self.kill()
        limit.reschedule(0)

    def _pass_on(self, event: events.Event) -> None:
        agent, bus = self._agent, self._runtime.bus
        if isinstance(event, Request):
            self._asking[event.request_id] = asyncio.create_task(self._ask(event))
        elif isinstance(event, events.RequestAnswered):
            if asking := self._asking.pop(event.request_id, None):
                asking.cancel()
        elif isinstance(event, AgentEvent):
            bus.emit(msgspec.structs.replace(event))
        elif not isinstance(event, events.TeamChanged):
            bus.emit(AgentEvent(agent.id, event, agent=agent.address))
        if isinstance(event, events.Result) and agent.purpose != "advisor":  # which is optional
            self._runtime.turn.lacked_approval |= event.outcome == "needs_approval"
            self._runtime.turn.denials += event.permission_denials

    async def _ask(self, request: Request) -> None:
        is_own = request.agent == MAIN_AGENT
        named = msgspec.structs.replace(request, agent=self._agent.address) if is_own else request
        answer = Answer(request.request_id, allow=False, reason="nobody could be asked")
        try:
            if is_own:
                await self._desk.change(lambda books: self._begin_waiting(books, request))
            answer = await self._runtime.approvals.ask(msgspec.structs.replace(named))
        except KetchError as error:
            self._runtime.warn(str(error))
        finally:
            self.send(answer)
            if is_own:
                await self._desk.change(self._end_waiting)

    def _begin_waiting(self, books: Books, request: Request) -> None:
        agent = self._me(books)
        if agent.state == "busy" and not agent.waits_for:
            agent.waits_for = "user"
        if agent.team and isinstance(request, events.ApprovalRequest):
            summary = f"Asked the user to allow {request.tool} {one_line(request.summary, 80)}"
            letter = Letter("permission_request", summary, f"{summary}. You cannot answer that.")
            letter.wakes = False
            books.post(agent.id, agent.parent, letter)

    def _end_waiting(self, books: Books) -> None:
        if self._me(books).waits_for == "user":
            self._me(books).waits_for = ""

    async def _close_turn(self, receipt: Receipt) -> None:
        def close(books: Books) -> None:
            turns.settle(books, self._me(books), "", receipt)
            endings.abandon_children(books, self._me(books))

        await self._desk.change(close)

    async def _after_mishap(self, cause: str) -> None:
        if self._worker is None:
            await self._close_turn(Ended.unstarted(cause).receipt)
            return
        await self._desk.change(lambda books: endings.after_death(books, self._me(books), cause))

    def _me(self, books: Books) -> Agent:
        return books.agents[self._agent.id]
