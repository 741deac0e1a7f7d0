"""`ketch audit`."""

import argparse
import asyncio
import time

from ketch.features.audit import log
from ketch.features.audit.log import Record
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser
from ketch.store.ledger import Ledger
from ketch.text import well_formed


def main(arguments: list[str]) -> int:
    parser = common.with_json(Parser("ketch audit", "List tool calls, and who allowed each."))
    parser.add_argument("id", nargs="?", help="one session; default: all of this project's")
    parser.add_argument("--all", action="store_true", help="every project's")
    parser.add_argument("--limit", type=int, default=0, metavar="N", help="only the latest N")
    options = parser.parse_args(arguments)
    if options.limit < 0:
        parser.error("--limit cannot be negative")
    records = asyncio.run(_load(options))
    if options.json:
        console.say_json(records, indent=True)
    elif not records:
        console.note("No tool calls yet.")
    else:
        console.say("\n".join(map(_row, records)))
    return 0


async def _load(options: argparse.Namespace) -> list[Record]:
    paths = common.paths_of(options)
    async with Ledger.open_existing(paths.ledger) as ledger:
        session_id = (await ledger.find(options.id)).id if options.id is not None else None
        project = None if options.all or session_id else well_formed(str(paths.project))
        return await log.latest(ledger.database, project, session_id, options.limit)


def _row(record: Record) -> str:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record.time))
    return f"{when}  {record.session_id[:8]}  {record.agent}  {record}"
