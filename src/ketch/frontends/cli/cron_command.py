"""`ketch cron`."""

import argparse
import asyncio
import signal
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

import msgspec

from ketch.errors import StorageError, UsageError
from ketch.features.cron import drafting, schedules, wording
from ketch.features.cron.records import Job, Run
from ketch.features.cron.scheduler import Scheduler
from ketch.features.cron.timetable import Timetable
from ketch.frontends.cli import common, console, parser, stdin
from ketch.frontends.cli.main import EXIT_INTERRUPTED
from ketch.frontends.cli.parser import Parser
from ketch.llm.routing import Router
from ketch.store.ledger import Ledger
from ketch.text import counted, one_line

_SHOWN_RUNS = 50


def main(arguments: list[str]) -> int:
    top = Parser("ketch cron", "Run prompts on a schedule. An id may be cut to a prefix.")
    actions = top.add_subparsers(required=True, metavar="ACTION")
    parsers = {}
    for name, summary, run in (
        ("add", "schedule a prompt in this project", _add),
        ("list", "the jobs of every project", _list),
        ("remove", "remove a job, and stop it if it is running", _remove),
        ("run", "run what is due, once, and wait for it", _run),
        ("logs", "the latest runs, with their sessions", _logs),
        ("daemon", "run jobs as they come due, until it is stopped", _daemon),
    ):
        parsers[name] = common.with_json(actions.add_parser(name, help=summary))
        parsers[name].set_defaults(run=run, action=name)
    add = parsers["add"].add_argument
    add("schedule", help=schedules.FORMS)
    add("prompt", help="- reads it from stdin")
    add("--model", help="default: the project's, at each run")
    add("--budget", type=parser.dollars, metavar="USD", help="for each run")
    parsers["add"].add_permissions()
    parsers["remove"].add_argument("id")
    parsers["logs"].add_argument("id", nargs="?", default="", help="a job's; default: all")
    for name in ("add", "list", "remove", "logs"):
        parsers[name].add_argument("--fleet", action="store_true", help="as a Temporal schedule")
    options = top.parse_args(arguments)
    console.configure_log(options.verbose)
    if options.action == "add" and options.prompt == "-":
        options.prompt = stdin.prompt_from(["-"])
    if getattr(options, "fleet", False):
        from ketch.frontends.cli import cron_fleet

        options.run = cron_fleet.ACTIONS[options.action]
    return asyncio.run(options.run(options)) or 0


@asynccontextmanager
async def _timetable(
    options: argparse.Namespace, creates: bool = False
) -> AsyncIterator[Timetable]:
    paths = common.paths_of(options)
    async with (Ledger.open if creates else Ledger.open_existing)(paths.ledger) as ledger:
        yield await Timetable.open(ledger.database, paths)


def _draft(options: argparse.Namespace) -> Job:
    flags = parser.permission_settings(options)
    flags |= {"model": options.model} if options.model else {}
    config = common.configuration(options, flags)
    job = drafting.draft(
        config,
        options.schedule,
        options.prompt,
        time.time(),
        mode=config.settings.permission_mode,
        budget=options.budget,
        settings=config.layers[-1].values,
    )
    try:
        Router.of(config).resolve(config.settings.model)
    except UsageError as error:  # only a warning, as whoever starts its runs may have the key
        console.note(f"ketch: From here it could not run. {error}")
    return msgspec.structs.replace(job, trust=options.trust, bare=options.bare)


async def _add(options: argparse.Namespace) -> None:
    job = _draft(options)
    async with _timetable(options, creates=True) as timetable:
        await timetable.add(job)
    if options.json:
        console.say_json(job, indent=True)
    else:
        console.say(f"{wording.added(job)} {wording.WHO_RUNS_IT}")


async def _list(options: argparse.Namespace) -> None:
    async with _timetable(options) as timetable:
        listed = await timetable.listing()
    if options.json:
        rows = [msgspec.structs.asdict(each.job) | {"last_run": each.last_run} for each in listed]
        console.say_json(rows, indent=True)
    elif listed:
        console.say(wording.listing(listed, time.time()))
    else:
        console.note('No jobs. Add one, as in `ketch cron add 09:00 "what to do"`.')


async def _remove(options: argparse.Namespace) -> None:
    async with _timetable(options) as timetable:
        job = await timetable.find(options.id)
        await timetable.remove(job)
    if options.json:
        console.say_json({"removed": job.id})
    else:
        console.say(f"Removed job {job.id}: {one_line(job.prompt, 80)}")


async def _logs(options: argparse.Namespace) -> None:
    async with _timetable(options) as timetable:
        runs = await timetable.history(options.id, _SHOWN_RUNS)
        if options.id and not runs:
            await timetable.find(options.id)
    if options.json:
        console.say_json(runs, indent=True)
    elif runs:
        console.say("\n".join(map(wording.log_entry, runs)))
        console.note("`ketch session show SESSION` prints a whole run.")
    else:
        console.note("No runs yet.")


async def _run(options: argparse.Namespace) -> int:
    async with _timetable(options) as timetable:
        ended = await _run_due(timetable, options.json) if await timetable.jobs() else []
        waiting = [job for job in await timetable.jobs() if job.due <= timetable.clock()]
    if ended is None:
        return EXIT_INTERRUPTED
    if not ended:
        held_back = f"{counted(len(waiting), 'job')} must wait for a run that is under way."
        console.note(held_back if waiting else "Nothing is due.")
    return int(any(run.outcome != "done" for run in ended))


async def _run_due(timetable: Timetable, as_json: bool) -> list[Run] | None:
    """None if it was told to stop waiting."""
    due_by, ended = timetable.clock(), []
    async with timetable.bell() as bell:
        scheduler = Scheduler(timetable, bell)
        _stop_on_signals(scheduler)
        async with aclosing(scheduler.wakings()) as wakings:
            async for _ in wakings:
                # First, so that whatever waited for their places is started before this returns.
                ended += _shown(await scheduler.take_ended(), as_json)
                await scheduler.start_due(due_by)
                if not scheduler.following:
                    return ended
    _note_leftovers(scheduler)
    return None


async def _daemon(options: argparse.Namespace) -> None:
    async with _timetable(options, creates=True) as timetable, timetable.bell() as bell:
        scheduler = Scheduler(timetable, bell)
        _stop_on_signals(scheduler)
        console.note(f"Watching {counted(len(await timetable.jobs()), 'job')}. Ctrl+C stops.")
        async for _ in scheduler.wakings():
            try:
                _shown(await scheduler.take_ended(), options.json)
                _shown(await scheduler.start_due(), options.json)
            except StorageError as error:  # a full disk or a busy ledger may pass
                console.note(f"ketch: {error}")
        _note_leftovers(scheduler)


def _stop_on_signals(scheduler: Scheduler) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, scheduler.stop)


def _note_leftovers(scheduler: Scheduler) -> None:
    if scheduler.following:
        console.note("Runs that are under way go on. See `ketch cron logs`.")


def _shown(runs: list[Run], as_json: bool) -> list[Run]:
    for run in runs:
        if as_json:
            console.say_json(run)
        else:
            console.say(wording.log_entry(run))
    return runs
