"""On the lead's machine: hand each of a member's turns to the fleet, and answer its job."""

import asyncio
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ketch.engine import calling, policies
from ketch.engine.events import MAIN_AGENT, Answer, ApprovalRequest
from ketch.engine.opening import take_in_waiting_input
from ketch.engine.runtime import Runtime
from ketch.engine.tools import prose
from ketch.errors import KetchError, LimitError
from ketch.features.fleet import temporal
from ketch.features.fleet.jobs import JobResult, Task, name_of
from ketch.features.fleet.members import answers, wire
from ketch.features.fleet.members.answers import Answers, through_outages
from ketch.features.fleet.members.mirror import Mirror
from ketch.features.fleet.members.wire import Approval, Ask, Call, Called, Response, Seat
from ketch.features.fleet.orders import Order, Terms
from ketch.features.fleet.remote import ORDERS, Remote
from ketch.features.fleet.repository import folder_in_project
from ketch.features.fleet.trail import Trail
from ketch.features.teams import crew
from ketch.features.teams.feature import Teams
from ketch.shielding import within
from ketch.store.ledger import new_id

log = logging.getLogger(__name__)
# For a job that has its result to clear its worktree away, and for tidying up after it.
_CLOSING_SECONDS = 10
# A longer wait for the remote is told to the person.
_QUIET_SECONDS = 15


class StandIn:
    def __init__(self, runtime: Runtime) -> None:
        assert runtime.launch.worker is not None
        self._runtime = runtime
        self._spec = spec = runtime.launch.worker
        self._remote = Remote(runtime.config)
        self._task = Task(f"{spec.name[:20]}-{spec.session_id[:8]}", spec.address)
        self._batch = f"t{spec.root_id[:8]}"
        name = name_of(self._batch, self._task.id)
        self._trail = Trail(self._remote, self._batch, name)
        self._answers = Answers(self._remote, name)
        self._mirror = Mirror(runtime, Path(spec.folder))
        if spec.advisor is not None:
            runtime.warn(f"{spec.address} runs on the fleet, where it has no advisor.")

    async def run_turn(self) -> None:
        runtime = self._runtime
        client = await temporal.connect(runtime.config)
        from ketch.features.fleet.dispatch import Dispatch  # which needs the extra

        dispatch = Dispatch(client, runtime.settings)
        with self._telling_of_delay():
            await self._answers.load()
            await self._trail.load()
        await self._mirror.take(self._trail)  # what a turn that was cut short had come to
        self._mirror.denials = []
        await calling.require_money(runtime)
        order = await self._order()
        job = order.job(self._task)
        tasks: list[asyncio.Task[Any]] = []
        try:
            with self._telling_of_delay():
                await self._remote.place(order)
            # A job of a lead that was killed may still wait for its answer.
            await dispatch.start(order, job, replaces=True)
            ending = asyncio.create_task(dispatch.failure_of(job))
            watching = asyncio.create_task(dispatch.watch(runtime.warn))
            tasks += [ending, watching]
            result = await self._follow(order, ending, watching)
            await asyncio.wait([ending], timeout=_CLOSING_SECONDS)
        finally:
            tidying = [self._remote.push({ORDERS + order.id: ""})]
            if not tasks or not ending.done():
                tidying.append(dispatch.stop(job.name))
            for task in tasks:
                task.cancel()
            await _at_best(asyncio.gather(*tasks, *tidying, return_exceptions=True))
        await self._end_with(result)

    @contextmanager
    def _telling_of_delay(self) -> Iterator[None]:
        news = f"Waiting for fleet.remote ({self._remote.shown}), which is slow or does not answer."
        telling = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._runtime.warn, news)
        try:
            yield
        finally:
            telling.cancel()

    async def _order(self) -> Order:
        runtime, order_id = self._runtime, f"{self._batch}-{os.urandom(4).hex()}"
        briefings = [await runtime.services[Teams].briefing(), prose(__file__, "briefing.md")]
        seat = Seat(
            briefing="\n".join(filter(None, briefings)),
            limits=self._spec.limits,
            environ={name: self._spec.environ[name] for name in wire.VARIABLES},
            may_ask=runtime.approvals.can_ask(ApprovalRequest),
        )
        return Order(
            id=order_id,
            batch=self._batch,
            base=await self._mirror.base(),
            folder=folder_in_project(runtime.config.paths),
            # The team's budget is kept here, at each step.
            terms=replace(Terms.of(runtime.config), mode=runtime.mode, budget=None),
            tasks=[self._task],
            turn=order_id,
            seat=seat,
        )

    async def _follow(
        self, order: Order, ending: "asyncio.Task[JobResult | None]", watching: "asyncio.Task[None]"
    ) -> JobResult:
        answered, pausing = None, answers.pauses()
        while True:
            has_ended = ending.done()
            ask = await self._look(order)
            if (state := self._trail.state) and state.result and order.id in state.orders:
                return state.result
            if has_ended:
                failure = ending.result()
                raise KetchError(failure.error if failure else "Its job ended without a result.")
            if watching.done():
                watching.result()
            if ask is not None and ask is not answered:
                await self._answer(order, ask, ending)
                answered, pausing = ask, answers.pauses()
            await asyncio.wait([ending], timeout=next(pausing))

    async def _look(self, order: Order) -> Ask | None:
        """Take in the latest checkpoint. Returns what the job's present attempt asked last."""
        with self._telling_of_delay():
            await through_outages(self._trail.load)
        await self._mirror.take(self._trail)
        state, ask = self._trail.state, self._mirror.ask
        if state is None or state.result or order.id not in state.orders:
            return None
        return ask if ask and ask.holder == state.holder else None

    async def _answer(self, order: Order, ask: Ask, ending: "asyncio.Task[Any]") -> None:
        responding = asyncio.create_task(self._respond(ask))
        try:
            while True:
                await asyncio.wait(
                    [responding, ending],
                    timeout=answers.REASSURING_SECONDS,
                    return_when=asyncio.FIRST_COMPLETED,
                )
                if responding.done():
                    break
                if ending.done() or await self._look(order) is not ask:
                    return  # if its worker has died, the next one asks for itself
                await self._post(ask, None)
        finally:
            responding.cancel()
            await asyncio.wait([responding])
        await self._post(ask, responding.result())

    async def _post(self, ask: Ask, response: Response | None) -> None:
        with self._telling_of_delay():
            await self._answers.post(ask.id, response)

    async def _respond(self, ask: Ask) -> Response:
        match ask.about:
            case Call(tool, given) if tool in wire.RELAYED_TOOLS:
                result = await self._runtime.tools.run_aside(tool, given)
                return Called(result.text, result.is_error)
            case Call(tool):
                return Called(f"A member on the fleet has no {tool}.", is_error=True)
            case Approval(request):
                return await self._approve(request)
            case _:
                return await self._step()

    async def _approve(self, request: ApprovalRequest) -> Answer:
        """There is no "always", which would be a rule in the worker's settings."""
        approvals = self._runtime.approvals
        if not approvals.can_ask(ApprovalRequest):
            return Answer(request.request_id, allow=False, reason="nobody could be asked")
        # With an id from afar, an answer to another question could be taken for this one's.
        own = replace(request, request_id=new_id(), agent=MAIN_AGENT, always=None)
        answer = await approvals.ask(own)
        return replace(answer, always=False)

    async def _step(self) -> Response:
        """The checks that the loop makes before a request. One of them delivers the mail."""
        runtime = self._runtime
        await calling.require_money(runtime)
        policies.require_allowance(runtime.settings, runtime.turn)
        for check in runtime.seams.request_checks:
            await check()
        await take_in_waiting_input(runtime)
        assert self._trail.state is not None
        return await self._mirror.give(self._trail.state.files)

    async def _end_with(self, result: JobResult) -> None:
        """Its stop checks have run on the worker."""
        runtime, turn = self._runtime, self._runtime.turn
        turn.answer, turn.denials = result.result, self._mirror.denials
        turn.checks = {check.name: check.passed for check in result.checks}
        await crew.of(runtime).release_tasks(only_owned=False)
        error = result.error or result.outcome
        if result.outcome == "needs_approval":
            turn.lacked_approval = True
            runtime.warn(error)
        elif result.outcome != "done":
            raise LimitError(error) if result.outcome == "limit" else KetchError(error)


async def _at_best(tidying: "asyncio.Future[list[object]]") -> None:
    """A job that is not stopped gives up by itself, and an order that is left does no harm."""
    try:
        outcomes = await within(tidying, _CLOSING_SECONDS)
    except TimeoutError as error:
        outcomes = [error]
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            log.debug("Not tidied after a member's turn: %r", outcome)
