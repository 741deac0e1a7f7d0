"""`ketch gain`."""

import argparse
import asyncio

from ketch.features.filters import gains
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser
from ketch.store.ledger import Ledger
from ketch.text import well_formed


def main(arguments: list[str]) -> int:
    parser = common.with_json(Parser("ketch gain", "Show what output filters have saved."))
    parser.add_argument("--all", action="store_true", help="in every project")
    options = parser.parse_args(arguments)
    totals = asyncio.run(_load(options))
    if options.json:
        console.say_json(gains.summary(totals), indent=True)
    else:
        console.say(gains.savings_table(totals))
    return 0


async def _load(options: argparse.Namespace) -> list[gains.Total]:
    paths = common.paths_of(options)
    async with Ledger.open_existing(paths.ledger) as ledger:
        project = None if options.all else well_formed(str(paths.project))
        return await gains.totals(ledger.database, project)
