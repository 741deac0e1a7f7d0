"""`ketch usage`."""

import argparse
import asyncio
from datetime import date, datetime, time
from typing import get_args

from ketch.features.costs import ledger, report
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser
from ketch.store.ledger import Ledger


def main(arguments: list[str]) -> int:
    parser = common.with_json(Parser("ketch usage", "Show tokens and cost, in every project."))
    parser.add_argument(
        "--by", choices=get_args(ledger.Grouping), default="day", help="default: day"
    )
    parser.add_argument("--since", type=_midnight, default=0, metavar="DATE", help="as 2027-01-31")
    options = parser.parse_args(arguments)
    totals = asyncio.run(_load(options))
    if options.by != "day":
        totals.sort(key=lambda total: -total.known_cost_usd)
    if options.json:
        console.say_json(report.Report.of(options.by, totals), indent=True)
    else:
        console.say(report.table(options.by, totals) if totals else "Nothing has been spent.")
    return 0


def _midnight(text: str) -> float:
    try:
        return datetime.combine(date.fromisoformat(text), time()).timestamp()
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError("expected a date, such as 2027-01-31") from None


async def _load(options: argparse.Namespace) -> list[ledger.Total]:
    async with Ledger.open_existing(common.paths_of(options).ledger) as opened:
        return await ledger.grouped(opened.database, options.by, options.since)
