"""Schedules that Temporal keeps. Each firing is a job, with a result branch of its own.

Importing this module does not need the extra. Every failure is a KetchError.
"""

import os
import time
from datetime import datetime, timedelta
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from ketch.config.layers import Configuration
from ketch.config.settings import PermissionMode
from ketch.errors import KetchError, UsageError
from ketch.features.fleet import temporal, trail
from ketch.features.fleet.jobs import JobResult, Task
from ketch.features.fleet.orders import Order, Terms
from ketch.features.fleet.remote import ORDERS, Remote
from ketch.features.fleet.repository import folder_in_project
from ketch.text import well_formed

if TYPE_CHECKING:
    from temporalio.client import Client, ScheduleSpec

# Every schedule's id starts so.
ID_PREFIX = "cron-"
_CATCH_UP = timedelta(days=365)


class FleetSchedule(msgspec.Struct, frozen=True):
    id: str
    # As in "0 9 * * 1-5 (Europe/Oslo)" or "every 1800 s".
    when: str
    prompt: str
    mode: PermissionMode
    # For each firing.
    budget: float | None
    # The remote's branch that each firing starts from, or else the commit.
    starts_from: str
    next_firing: datetime | None


async def create(
    config: Configuration,
    when: str | timedelta,
    zone: str,
    prompt: str,
    mode: PermissionMode,
    budget: float | None,
) -> FleetSchedule:
    """`when` is a five-field expression, read in the IANA zone, or an interval from now.

    The rules, and a model or an agent that this run names, are taken from `config`.
    """
    temporal.require_extra()
    if not prompt.strip():
        raise UsageError("The prompt is empty.")
    spec, remote = _spec(when, zone), Remote(config)
    client = await temporal.connect(config)
    schedule_id = ID_PREFIX + os.urandom(4).hex()
    order = Order(
        id=schedule_id,
        batch=schedule_id,
        base=await remote.repository.head(),
        folder=folder_in_project(config.paths),
        terms=msgspec.structs.replace(Terms.of(config), mode=mode, budget=budget or None),
        tasks=[Task(schedule_id, well_formed(prompt))],
        when=f"{when} ({zone})" if isinstance(when, str) else f"every {when.total_seconds():.0f} s",
        follows=await _shared_branch(remote),
    )
    await remote.place(order)
    try:
        await _register(client, config, schedule_id, spec)
    except KetchError:
        await remote.push({ORDERS + schedule_id: ""})
        raise
    created = await _described(client, config, order)
    assert created is not None
    return created


async def list_all(config: Configuration) -> list[FleetSchedule]:
    """Those whose orders are in this project's remote."""
    remote, client = Remote(config), await temporal.connect(config)
    commits = list((await remote.tips(f"{ORDERS}{ID_PREFIX}*")).values())
    await remote.fetch(commits)
    found = [await _described(client, config, order) for order in await remote.orders(commits)]
    return [each for each in found if each is not None]


async def remove(config: Configuration, schedule_id: str) -> None:
    """A firing that is running goes on, and the results of earlier ones stay."""
    remote, client = Remote(config), await temporal.connect(config)
    await _require_known(remote, schedule_id)
    from temporalio.service import RPCError, RPCStatusCode

    with temporal.explained(config.settings.fleet):
        try:
            await client.get_schedule_handle(schedule_id).delete(rpc_timeout=temporal.ANSWER_TIME)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
    await remote.push({ORDERS + schedule_id: ""})


async def results(config: Configuration, schedule_id: str) -> list[JobResult]:
    """Of the firings that have ended, oldest first. Their branches are in the remote."""
    remote = Remote(config)
    states = await trail.states(remote, f"{schedule_id}-")
    if not states:
        await _require_known(remote, schedule_id)
    return [state.result for _, state in sorted(states.items()) if state.result]


def expressions_for(expression: str) -> list[str]:
    """Where both kinds of day are given, cron fires on either, and Temporal only on both."""
    fields = expression.split()
    if len(fields) != 5:
        raise UsageError(f"{expression!r} is not a cron expression of five fields.")
    minute, hour, day, month, weekday = fields
    # Temporal would take "#2" for a comment, and fire every week.
    if "#" in weekday or "L" in day.upper() or weekday.upper().endswith("L"):
        raise UsageError(f"Temporal has no L or #, so {expression!r} cannot run on a fleet.")
    if day.startswith("*") or weekday.startswith("*"):
        return [" ".join(fields)]
    return [f"{minute} {hour} {day} {month} *", f"{minute} {hour} * {month} {weekday}"]


def _spec(when: str | timedelta, zone: str) -> "ScheduleSpec":
    from temporalio.client import ScheduleIntervalSpec, ScheduleSpec

    if isinstance(when, timedelta):
        if (seconds := int(when.total_seconds())) < 1:
            raise UsageError("An interval is at least a second.")
        # Temporal counts intervals from 1970.
        offset = timedelta(seconds=(int(time.time()) - 1) % seconds)
        return ScheduleSpec(intervals=[ScheduleIntervalSpec(timedelta(seconds=seconds), offset)])
    try:
        ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise UsageError(f"{zone!r} is no time zone, as Europe/Oslo is. Set TZ.") from error
    return ScheduleSpec(cron_expressions=expressions_for(when), time_zone_name=zone)


async def _require_known(remote: Remote, schedule_id: str) -> None:
    ref = ORDERS + schedule_id
    if not (schedule_id.startswith(ID_PREFIX) and ref in await remote.tips(ref)):
        raise UsageError(f"The fleet has no schedule {schedule_id!r}.")


async def _shared_branch(remote: Remote) -> str:
    """The person's branch, if the remote has one of that name."""
    name = await remote.repository.ask("branch", "--show-current")
    ref = f"refs/heads/{name}"
    return name if name and ref in await remote.tips(ref) else ""


async def _register(
    client: "Client", config: Configuration, schedule_id: str, spec: "ScheduleSpec"
) -> None:
    from temporalio import client as api

    from ketch.features.fleet import workflow

    fleet = config.settings.fleet
    action = api.ScheduleActionStartWorkflow(
        workflow.WORKFLOW,
        workflow.Ticket(schedule_id, "", config.settings.agent_timeout),
        id=workflow.ID_PREFIX + schedule_id,
        task_queue=fleet.queue,
    )
    # All firings that were missed fall due at once, and so all but one are skipped as overlaps.
    policy = api.SchedulePolicy(overlap=api.ScheduleOverlapPolicy.SKIP, catchup_window=_CATCH_UP)
    with temporal.explained(fleet):
        schedule = api.Schedule(action, spec, policy)
        await client.create_schedule(schedule_id, schedule, rpc_timeout=temporal.ANSWER_TIME)


async def _described(client: "Client", config: Configuration, order: Order) -> FleetSchedule | None:
    from temporalio.service import RPCError, RPCStatusCode

    with temporal.explained(config.settings.fleet):
        try:
            handle = client.get_schedule_handle(order.id)
            description = await handle.describe(rpc_timeout=temporal.ANSWER_TIME)
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return None  # it is another server's
            raise
    return FleetSchedule(
        id=order.id,
        when=order.when,
        prompt=order.tasks[0].prompt,
        mode=order.terms.mode,
        budget=order.terms.budget,
        starts_from=order.follows or order.base,
        next_firing=next(iter(description.info.next_action_times), None),
    )
