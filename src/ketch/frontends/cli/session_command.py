"""`ketch session`."""

import argparse
import asyncio
import time

from ketch.config.paths import Paths
from ketch.engine.events import CommandFinished
from ketch.engine.transcript import Transcript
from ketch.errors import KetchError, UsageError
from ketch.features.sessions import removal
from ketch.frontends.cli import common, console, undo_commands
from ketch.frontends.cli.parser import Parser
from ketch.store.ledger import Ledger
from ketch.text import well_formed

_SHOWN_RESULT_LINES = 12


def main(arguments: list[str]) -> int:
    parser = Parser("ketch session", "Work with stored sessions. An id may be cut to a prefix.")
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    listing = common.with_json(actions.add_parser("list", help="this project's, latest first"))
    listing.add_argument("--all", action="store_true", help="every project's")
    listing.set_defaults(run=_list)
    for name, summary, result_lines in (
        ("show", "read one, with long results shortened", _SHOWN_RESULT_LINES),
        ("export", "print one whole, as Markdown or JSON", None),
    ):
        action = common.with_json(actions.add_parser(name, help=summary))
        action.add_argument("id", nargs="?", help="default: this project's latest")
        action.set_defaults(run=_show, result_lines=result_lines)
    delete = common.with_json(actions.add_parser("delete", help="delete one, with all its data"))
    delete.add_argument("id")
    delete.set_defaults(run=_delete)
    crystal = common.with_json(actions.add_parser("crystallize", help="turn one into an agent"))
    crystal.add_argument("id", nargs="?", help="default: this project's latest")
    crystal.add_argument("name", help="the agent's")
    crystal.set_defaults(run=_crystallize)
    undo_commands.add_to(actions)
    asyncio.run(_with_ledger(parser.parse_args(arguments)))
    return 0


async def _with_ledger(options: argparse.Namespace) -> None:
    paths = common.paths_of(options)
    # Looking must not create a ledger.
    async with Ledger.open_existing(paths.ledger) as ledger:
        await options.run(options, ledger, paths)


async def _list(options: argparse.Namespace, ledger: Ledger, paths: Paths) -> None:
    sessions = await ledger.sessions(None if options.all else paths.project)
    if options.json:
        console.say_json(sessions, indent=True)
        return
    if not sessions:
        console.note("No sessions yet." if options.all else "No sessions in this project yet.")
    for record in sessions:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(record.updated))
        place = f"  ({record.project})" if options.all else ""
        console.say(f"{record.id[:8]}  {when}  {record.title}{place}")


async def _show(options: argparse.Namespace, ledger: Ledger, paths: Paths) -> None:
    transcript = await Transcript.load(ledger, await common.chosen_session(options, ledger, paths))
    if options.json:
        console.say_json(transcript.export(), indent=True)
    else:
        console.say(transcript.markdown(options.result_lines))


async def _delete(options: argparse.Namespace, ledger: Ledger, paths: Paths) -> None:
    record = await ledger.find(options.id)
    await removal.delete(ledger, paths, record.id)
    if options.json:
        console.say_json({"deleted": record.id})
    else:
        console.say(f"Deleted {record.id[:8]}: {record.title}")


async def _crystallize(options: argparse.Namespace, ledger: Ledger, paths: Paths) -> None:
    from ketch.api import Session

    record = await common.chosen_session(options, ledger, paths)
    given = {"trust": options.trust, "bare": options.bare}
    async with Session(cwd=record.project, resume=record.id, **given) as session:
        finished = [event async for event in session.command(f"/crystallize {options.name}")][-1]
    assert isinstance(finished, CommandFinished)
    if finished.error is not None:
        raise (UsageError if finished.is_usage_error else KetchError)(finished.error)
    if options.json:
        folder = paths.home / "agents" / options.name.lower()
        console.say_json({"agent": folder.name, "folder": well_formed(str(folder))})
    else:
        console.say(finished.text)
