"""`ketch fleet`."""

import argparse
import asyncio
import sys

from ketch.config.layers import Configuration
from ketch.errors import UsageError
from ketch.features.fleet import slurm, temporal
from ketch.features.fleet.remote import Remote
from ketch.frontends.cli import common, console, parser
from ketch.frontends.cli.parser import Parser
from ketch.frontends.fleet.limits import between, job_settings
from ketch.text import columns, counted

USUAL_SLOTS = 4
_DESCRIBED_JOBS = 200


def main(arguments: list[str]) -> int:
    top = Parser("ketch fleet", "Run jobs on many machines. `ketch batch --fleet` submits them.")
    actions = top.add_subparsers(required=True, metavar="ACTION")
    up = actions.add_parser("up", help="start a Temporal server on this machine, for a trial")
    up.add_argument("--port", type=between(1, 65_535), help="default: fleet.address's, or 7233")
    up.add_shared()
    up.set_defaults(run=_up)
    worker = actions.add_parser("worker", help="take jobs, in a clone of the project")
    _with_worker_flags(worker).set_defaults(run=_worker)
    status = actions.add_parser("status", help="show the workers, and the jobs that have not ended")
    common.with_json(status).set_defaults(run=_status)
    cancel = actions.add_parser("cancel", help="stop a batch's jobs, or one job")
    cancel.add_argument("name", help="as `ketch batch` or `ketch fleet status` shows it")
    cancel.add_shared()
    cancel.set_defaults(run=_cancel)
    script = actions.add_parser("slurm", help="print an sbatch script that runs workers")
    script.add_argument(
        "--workers", type=between(1, 1000), default=4, metavar="N", help="default 4"
    )
    script.add_argument("--hours", type=between(1, 8760), default=4, metavar="N", help="default 4")
    _with_worker_flags(script).set_defaults(run=_slurm)
    options = top.parse_args(arguments)
    options.run(options)
    return 0


def _with_worker_flags(action: Parser) -> Parser:
    add = action.add_argument
    slots = f"run N jobs at once (default {USUAL_SLOTS})"
    add("--slots", type=between(1, 256), default=USUAL_SLOTS, metavar="N", help=slots)
    action.add_permissions()
    add("--max-turns", type=between(1, 10**9), metavar="N", help="the most model calls in a job")
    add("--budget", type=parser.dollars, metavar="USD", help="the most that one job may spend")
    action.add_shared()
    return action


def _up(options: argparse.Namespace) -> None:
    from ketch.frontends.fleet import server

    server.become_server(common.configuration(options), options.port)


def _worker(options: argparse.Namespace) -> None:
    temporal.require_extra()
    from ketch.frontends.fleet import worker

    console.configure_log(options.verbose)
    asyncio.run(worker.serve(common.configuration(options, job_settings(options)), options.slots))


def _status(options: argparse.Namespace) -> None:
    temporal.require_extra()
    asyncio.run(_show_status(common.configuration(options), options.json))


async def _show_status(config: Configuration, as_json: bool) -> None:
    from ketch.features.fleet import overview

    client, fleet = await temporal.connect(config), config.settings.fleet
    workers, ids = await overview.workers(client, fleet), await overview.open_jobs(client, fleet)
    asked = (overview.job(client, fleet, each) for each in ids[:_DESCRIBED_JOBS])
    jobs = [job for job in await asyncio.gather(*asked) if job is not None]
    more = len(ids[_DESCRIBED_JOBS:])
    if as_json:
        console.say_json({"workers": workers, "jobs": jobs, "more_jobs": more}, indent=True)
        return
    totals = f"{counted(len(workers), 'worker')}, {counted(len(jobs) + more, 'job')}"
    console.say(f"The queue {fleet.queue} at {fleet.address}: {totals}")
    if workers:
        rows = [[each.name, f"{each.seen_seconds_ago} s ago"] for each in workers]
        console.say("\n" + columns([["worker", "last seen"], *rows], left=1))
    if jobs:
        rows = [[each.name, each.state, each.worker or "", str(each.attempt)] for each in jobs]
        console.say("\n" + columns([["job", "state", "worker", "attempt"], *rows], left=3))


def _cancel(options: argparse.Namespace) -> None:
    temporal.require_extra()
    from ketch.features.fleet.dispatch import Dispatch

    async def cancel(config: Configuration) -> int:
        return await Dispatch(await temporal.connect(config), config.settings).stop_all(name)

    name = options.name.removeprefix("ketch/")
    if not (count := asyncio.run(cancel(common.configuration(options)))):
        raise UsageError(f"No batch or job {name!r} is running. See `ketch fleet status`.")
    console.say(f"Cancelled {counted(count, 'job')}. Running the batch again resumes them.")


def _slurm(options: argparse.Namespace) -> None:
    config = common.configuration(options, job_settings(options))
    Remote(config)  # or each worker would fail, after its wait in Slurm's queue
    if temporal.address_of(config.settings.fleet).startswith(("127.", "localhost:", "[::1]")):
        console.note("ketch: fleet.address is on loopback, which other nodes cannot reach.")
    command = [sys.executable, "-P", "-m", "ketch", "fleet", "worker", *_worker_flags(options)]
    minutes = options.hours * 60
    console.say(
        slurm.script(config.paths.project, command, options.workers, options.slots, minutes)
    )


def _worker_flags(options: argparse.Namespace) -> list[str]:
    valued = [
        ("--slots", options.slots),
        ("--permission-mode", options.permission_mode),
        ("--max-turns", options.max_turns),
        ("--budget", options.budget),
        *(("--allowed-tools", rule) for rule in options.allowed_tools),
        *(("--disallowed-tools", rule) for rule in options.disallowed_tools),
    ]
    switches = {"--trust": options.trust, "--bare": options.bare, "--verbose": options.verbose}
    flags = [f"{flag}={value}" for flag, value in valued if value is not None]
    return flags + [flag for flag, is_on in switches.items() if is_on]
