"""`ketch cron ... --fleet`: schedules that Temporal keeps, and a fleet's workers run."""

import argparse
import time
from datetime import timedelta

from ketch.errors import UsageError
from ketch.features.cron import drafting, schedules, wording, zones
from ketch.features.fleet import schedules as fleet
from ketch.features.fleet.jobs import JobResult
from ketch.frontends.cli import common, console, parser
from ketch.text import dollars, one_line, printable


async def _add(options: argparse.Namespace) -> None:
    schedule = schedules.parse(options.schedule)
    schedule.next_after(time.time())  # a date that never comes is refused
    flags = parser.permission_settings(options)
    flags |= {"model": options.model} if options.model else {}
    config = common.configuration(options, flags)
    created = await fleet.create(
        config,
        _when(schedule),
        zones.local_name(),
        drafting.checked_prompt(options.prompt),
        config.settings.permission_mode,
        options.budget or config.settings.max_budget,
    )
    if options.json:
        console.say_json(created, indent=True)
    else:
        console.say(f"Added {_described(created)}")


async def _list(options: argparse.Namespace) -> None:
    found = await fleet.list_all(common.configuration(options))
    if options.json:
        console.say_json(found, indent=True)
    elif found:
        console.say("\n".join(map(_described, found)))
    else:
        console.note("The fleet has no schedules of this project.")


async def _remove(options: argparse.Namespace) -> None:
    await fleet.remove(common.configuration(options), options.id)
    if options.json:
        console.say_json({"removed": options.id})
    else:
        console.say(f"Removed {options.id}.")


async def _logs(options: argparse.Namespace) -> None:
    if not options.id:
        raise UsageError("Name the schedule. `ketch cron list --fleet` has the ids.")
    results = await fleet.results(common.configuration(options), options.id)
    if options.json:
        console.say_json(results, indent=True)
    elif results:
        console.say("\n".join(map(_log_entry, results)))
    else:
        console.note("No runs yet.")


def _log_entry(result: JobResult) -> str:
    facts = [str(result.id), result.outcome, dollars(result.cost_usd), result.branch or ""]
    details = [one_line(text, 300) for text in (result.error, result.result) if text]
    return printable("\n  ".join(["  ".join(facts).rstrip(), *details]))


def _when(schedule: schedules.Schedule) -> str | timedelta:
    if isinstance(schedule, schedules.Interval):
        return timedelta(seconds=schedule.seconds)
    return schedule.expression


def _described(schedule: fleet.FleetSchedule) -> str:
    firing = schedule.next_firing
    upcoming = f"  next {wording.when(firing.timestamp())}" if firing else ""
    terms = f"from {schedule.starts_from}, mode {schedule.mode}, {wording.budget(schedule.budget)}"
    lines = [f"{schedule.id}  {schedule.when}{upcoming}", one_line(schedule.prompt, 200), terms]
    return printable("\n  ".join(lines))


ACTIONS = {"add": _add, "list": _list, "remove": _remove, "logs": _logs}
