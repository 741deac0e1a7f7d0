"""`ketch harness`."""

import argparse
import asyncio
import os

from ketch.config.layers import Configuration
from ketch.engine.runtime import AgentProfile
from ketch.engine.workspace import Workspace
from ketch.errors import UsageError
from ketch.features.guides import agents, delegating
from ketch.features.guides.reading import Reader
from ketch.features.harness import checking, loading, runs
from ketch.frontends.cli import building, common, console, oneshot, parser, stdin
from ketch.frontends.cli.parser import Parser
from ketch.store.ledger import Ledger
from ketch.text import well_formed

_OWN_FLAGS = ("--yes", "--fresh")


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["run"]:
        return _run(arguments[1:])
    own = Parser(
        "ketch harness",
        "List or check the harnesses.",
        "ketch harness run NAME [INPUT] runs one, or goes on with an unfinished run of it.\n"
        "It takes ketch's own flags, --yes to approve its plans, and --fresh to start again.",
    )
    common.with_json(own).add_argument("action", nargs="?", choices=("list", "check", "run"))
    own.add_argument("name", nargs="?", default="", help="default: all")
    options = own.parse_intermixed_args(arguments)
    if options.action == "run":
        raise UsageError("Write the flags after it: ketch harness run NAME [INPUT] [FLAGS].")
    reports = asyncio.run(_check(common.configuration(options), options.name))
    is_check = options.action == "check" and reports
    if options.json:
        console.say_json(reports, indent=True)
    else:
        console.say("\n\n".join(map(str, reports)) if is_check else checking.listing(reports))
    return int(bool(is_check) and any(each.problems for each in reports))


async def _check(config: Configuration, name: str) -> list[checking.Report]:
    found = await asyncio.to_thread(agents.find, Reader(config, Workspace(config, os.environ)))

    async def find_agent(agent: str) -> AgentProfile:
        return delegating.profile_of(agents.named(found, agent))

    return await checking.check_all(config, name, find_agent)


def _run(arguments: list[str]) -> int:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    flags = [word for word in arguments[:end] if word in _OWN_FLAGS]
    others = [word for word in arguments[:end] if word not in _OWN_FLAGS]
    options = parser.run_options(["--print", *others, *arguments[end:]])
    console.configure_log(options.verbose)
    if not options.prompt:
        raise UsageError("Name the harness: ketch harness run NAME [INPUT].")
    name, given = options.prompt[0], well_formed(stdin.prompt_from(options.prompt[1:])).strip()
    return asyncio.run(_run_turn(options, name, given, flags))


async def _run_turn(options: argparse.Namespace, name: str, given: str, flags: list[str]) -> int:
    config = await asyncio.to_thread(common.quiet_configuration, options)
    harness = await asyncio.to_thread(loading.named, config, name)
    if "--fresh" not in flags and options.resume is None and config.settings.session_persist:
        async with Ledger.open_existing(config.paths.ledger) as ledger:
            project = well_formed(str(config.paths.project))
            options.resume = await runs.session_to_resume(ledger.database, project, harness, given)
    line = " ".join([f"/harness:{harness.name}", *flags, "--", given])
    session = building.session(options)
    return await oneshot.run(session, line, line, options.output_format, options.verbose)
