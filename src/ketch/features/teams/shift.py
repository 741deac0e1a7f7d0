"""An agent's life as a worker: take each turn that the books give it, and settle it."""

from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from pathlib import Path

from ketch.config.settings import PermissionMode
from ketch.engine.entries import UserInput
from ketch.engine.events import Cancel, Prompt, Result
from ketch.engine.session import EngineSession
from ketch.engine.status import Receipt
from ketch.engine.workers import WorkerSpec
from ketch.errors import KetchError
from ketch.features.teams import crew, receipts
from ketch.features.teams.books import endings, messages, turns
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.books.records import USER, Agent
from ketch.features.teams.planning import Rights

_NO_PROMPT = "Your work comes as mail."


class Shift:
    def __init__(self, session: EngineSession, spec: WorkerSpec, is_alone: Callable[[], bool]):
        self._session = session
        self._runtime = session.runtime
        self._spec = spec
        self._is_alone = is_alone
        self._crew = crew.of(session.runtime)
        self._desk = self._crew.desk
        self._rights = Rights(self._crew, spec.mode)
        self._tally = receipts.Tally(session.runtime)
        self._runtime.seams.request_checks.append(self._before_request)
        self._runtime.seams.spend_watchers.append(lambda reply: self._charge(reply.cost_usd))

    async def work(self) -> Receipt:
        """Until there can be no more work for it."""
        await self._runtime.move_to(Path(self._spec.folder))
        async with aclosing(self._crew.bell.rings()) as rings:
            async for _ in rings:
                me, is_over = await self._desk.read(self._outlook)
                if me.state == "busy":
                    await self._take_turn(me)
                    self.look_again()
                elif is_over:
                    break
        return self._tally.whole

    def look_again(self) -> None:
        self._crew.bell.ring()

    def follow_mode(self, mode: PermissionMode) -> None:
        self._rights.follow(mode)

    async def take_steer(self, text: str) -> None:
        letter = Letter("message", text, text)
        await self._desk.change(lambda b: messages.post_checked(b, USER, self._crew.id, letter))

    async def stop(self) -> None:
        await self._desk.change(lambda books: endings.stop_for_user(books, self._me(books)))
        self._session.send(Cancel())

    def _me(self, books: Books) -> Agent:
        return books.agents[self._crew.id]

    def _outlook(self, books: Books) -> tuple[Agent, bool]:
        me = self._me(books)
        has_company = not self._is_alone() or any(each.holds_slot for each in books.agents)
        return me, (me.is_out or not me.team or not has_company) and not books.needs_worker(me)

    async def _take_turn(self, me: Agent) -> None:
        assert self._crew.own_tree is not None
        self._rights.take(me)
        await self._crew.own_tree.enter(me)
        self._tally.begin()
        result = await self._left_unsettled() or await self._run()
        await self._crew.own_tree.commit(f"{me.address}: {result.result}")
        receipt = self._tally.end(result)
        report = self._runtime.secrets.redact(result.result.strip())
        was_stopped = bool(result.permission_denials) or self._rights.only_reads
        was_thwarted = me.may_write and was_stopped and not receipt.files_changed
        settle = partial(turns.settle, report=report, receipt=receipt, was_thwarted=was_thwarted)
        for task in await self._desk.change(lambda books: settle(books, self._me(books))):
            await self._crew.announce_task("TaskCompleted", task)

    async def _left_unsettled(self) -> Result | None:
        """A turn that ended just before a crash is not run again, unless it had to be checked."""
        view, me = self._runtime.conversation.view, self._crew.id
        last = view.parts[-1].message if view.parts else None
        is_checked = any(sensor.on == "stop" for sensor in self._runtime.settings.sensors)
        if is_checked or last is None or last.role != "assistant" or last.calls:
            return None
        has_more = await self._desk.read(
            lambda books: books.mail.would_wake(me) or books.has_agents_at_work(me)
        )
        is_whole = view.last_reply is not None and view.last_reply.stop == "end"
        return Result(me, last.text, False, "done") if is_whole and not has_more else None

    async def _run(self) -> Result:
        runtime = self._runtime
        prompt = ""
        if not any(isinstance(entry, UserInput) for entry in runtime.conversation.entries):
            prompt = await self._desk.read(lambda books: books.prompt_of(self._crew.id))
            prompt = prompt.strip() or _NO_PROMPT
        async with aclosing(runtime.bus.follow(runtime.bus.last_seq)) as following:
            if prompt:
                self._session.send(Prompt(prompt))
            else:
                runtime.wake()
            async with self._crew.watching(self._cancel_if_out):
                async for event in following:
                    if isinstance(event, Result):
                        return event
        raise KetchError("Its session closed in mid-turn.")

    async def _cancel_if_out(self) -> None:
        if (await self._desk.read(self._me)).state != "busy":
            self._session.send(Cancel())

    async def _before_request(self) -> None:
        me = await self._desk.read(self._me)
        if me.state != "busy":
            raise KetchError("It has shut down.")
        self._rights.take(me)
        assert self._crew.own_tree is not None
        await self._crew.own_tree.enter(me)

    def _charge(self, cost_usd: float | None) -> None:
        def add(books: Books) -> None:
            me = self._me(books)
            me.cost_usd = receipts.total([me.cost_usd, cost_usd])

        self._desk.with_next_entry(add)
