"""In a job's process: one attempt at a job of the fleet's."""

import asyncio
import logging
import os
from functools import partial
from typing import Any

from msgspec.structs import replace

from ketch.config.layers import Configuration
from ketch.engine.events import ApprovalRequest, Outcome, Request
from ketch.engine.runtime import Launch
from ketch.engine.session import EngineSession
from ketch.errors import ApprovalError, KetchError, LimitError, UsageError
from ketch.features.fleet import caps, ledgers
from ketch.features.fleet.abroad import RemoteKeeper
from ketch.features.fleet.jobs import Job, JobResult
from ketch.features.fleet.members.wire import Seat
from ketch.features.fleet.orders import Order
from ketch.features.fleet.remote import Remote, RemoteError
from ketch.features.fleet.running import JobRun
from ketch.features.fleet.trail import JobState, SupersededError, Trail
from ketch.frontends.fleet import admitting, leftovers, opening
from ketch.frontends.fleet.protocol import Abroad, Ending, Fault, Finished
from ketch.store.ledger import Ledger, new_id
from ketch.text import well_formed

log = logging.getLogger(__name__)
# What another attempt would meet again, so that it is the job's result.
_REFUSALS: dict[type[KetchError], Outcome] = {
    ApprovalError: "needs_approval",
    LimitError: "limit",
    UsageError: "failed",
}


async def run(assignment: Abroad) -> Ending:
    config = opening.configuration(assignment)
    remote = Remote(config)
    try:
        order = await remote.order(assignment.order)
        job = await _job_in(order, assignment, remote) if order else None
        if order is None or job is None:
            return Fault("no_order", f"{remote.shown} has no such job.")
        return Finished(await Attempt(config, remote, order, job).run(assignment.attempt))
    except RemoteError as error:
        return Fault("remote", str(error))
    except SupersededError as error:
        return Fault("superseded", str(error))


async def _job_in(order: Order, assignment: Abroad, remote: Remote) -> Job | None:
    jobs = [order.job(task) for task in order.tasks]
    if assignment.job:
        return next((job for job in jobs if job.name == assignment.job), None)
    latest = order.follows and await remote.fetch_tip(f"refs/heads/{order.follows}")
    task = replace(jobs[0].task, id=assignment.firing)
    return replace(jobs[0], task=task, base=latest or order.base)


class Attempt:
    def __init__(self, config: Configuration, remote: Remote, order: Order, job: Job) -> None:
        self._config = config
        self._remote = remote
        self._order = order
        self._job = job
        self._session_id = new_id()
        self._responders: dict[type[Request], Any] = {}
        # Each firing of a schedule has the whole budget.
        self._trail = Trail(remote, job.name if order.when else job.batch, job.name)

    async def run(self, number: int) -> JobResult:
        await self._trail.load()
        if result := self._settled():
            return result
        state = await self._claim(number)
        async with Ledger.open(self._config.paths.ledger) as ledger:
            try:
                return await self._work(ledger, state)
            except (ApprovalError, LimitError, UsageError) as error:
                return await self._refuse(error)
            finally:
                await leftovers.remove(self._config, ledger, self._session_id)

    def _settled(self) -> JobResult | None:
        """An attempt may die after it has pushed its result, and before Temporal hears of it."""
        state = self._trail.state
        if state is None or state.result is None:
            return None
        is_done = state.result.outcome == "done" and state.request == self._job.request
        return state.result if is_done or self._order.id in state.orders else None

    async def _claim(self, number: int) -> JobState:
        job, order = self._job, self._order.id
        state = self._trail.state or JobState(base=job.base, head=job.base, files=job.base)
        if order in state.orders and (order != state.orders[-1] or number <= state.attempt):
            raise SupersededError
        orders = list(dict.fromkeys([*state.orders, order]))
        state = replace(state, orders=orders, attempt=number, holder=self._session_id)
        state = replace(state, request=job.request, result=None)
        await self._trail.add(state)
        return state

    async def _work(self, ledger: Ledger, state: JobState) -> JobResult:
        config, job, terms = self._config, self._job, self._order.terms
        flags = caps.flags_for(job.task, terms, config.settings)
        by_others = await self._trail.spent_by_others() if terms.budget else 0
        left = caps.allowance(terms, config.settings, state.spent, state.spent + by_others)
        admitting.require_known_model(config, job.task.model or terms.model)
        entries = await self._trail.entries()
        await ledgers.store(ledger, config.paths, self._session_id, job, entries)
        flags["maxBudget"] = left
        seat = self._order.seat
        if seat is not None:
            os.environ.update(seat.variables)  # for its commands; this process is the job's alone
        launch = Launch(until=job.task.until, append_system_prompt=seat.briefing if seat else None)
        responders = self._responders
        async with opening.session(
            config, ledger, self._session_id, flags, launch, responders
        ) as session:
            return await self._run_in(session, len(entries))

    async def _run_in(self, session: EngineSession, had: int) -> JobResult:
        config, job, terms = self._config, self._job, self._order.terms
        if job.task.until is not None:
            await admitting.admit_until(config, session.runtime, job.task.until)
        keeper = RemoteKeeper(session.runtime, job, self._remote, self._trail, had)
        keeper.approval_advice = caps.what_was_withheld(terms, config.settings)
        run = JobRun(session, job, keeper, terms.budget)
        if self._order.seat is not None:
            run = await self._as_member(session, keeper, self._order.seat)
        try:
            return await run.run()
        except asyncio.CancelledError:
            try:
                await keeper.checkpoint()
            except KetchError as error:
                log.warning("The checkpoint before this one stands: %s", error)
            raise

    async def _as_member(self, session: EngineSession, keeper: RemoteKeeper, seat: Seat) -> JobRun:
        from ketch.features.fleet.members.answers import Answers
        from ketch.features.fleet.members.seated import MemberRun

        grant = partial(caps.mode_for, own=self._config.settings)
        run = MemberRun(session, self._job, keeper, Answers(self._remote, self._job.name), grant)
        await run.take(seat)
        if seat.may_ask:
            admitting.ApprovalCap(self._config, session.runtime).plug_in()
            self._responders[ApprovalRequest] = run.relay_approval
        return run

    async def _refuse(self, error: KetchError) -> JobResult:
        state, job = self._trail.state, self._job
        assert state is not None
        outcome = next(each for kind, each in _REFUSALS.items() if isinstance(error, kind))
        said = well_formed(f"On {os.uname().nodename}: {error}")
        result = JobResult(
            job.task.id, job.batch, outcome=outcome, error=said, cost_usd=state.spent
        )
        await self._trail.add(replace(state, result=result))
        return result
