"""`ketch permissions`."""

import argparse
import asyncio

from ketch import app
from ketch.config import rules
from ketch.config.layers import Configuration
from ketch.features.safety import explaining
from ketch.frontends.cli import common, console, parser
from ketch.frontends.cli.parser import Parser


def main(arguments: list[str]) -> int:
    top = Parser("ketch permissions", "See which calls run, ask, or are refused. Nothing is run.")
    actions = top.add_subparsers(required=True, metavar="ACTION")
    listing = actions.add_parser("list", help="the rules in force, in the order they are tried")
    explain = actions.add_parser("explain", help="the verdict on a call, and why")
    explain.add_argument("tool")
    explain.add_argument("subject", nargs="?", default="", help="a command, a path or an address")
    for action, run in ((listing, _list), (explain, _explain)):
        common.with_json(action).set_defaults(run=run)
        action.add_permissions()
    options = top.parse_args(arguments)
    flags = parser.permission_settings(options)
    options.run(options, common.configuration(options, flags))
    return 0


def _list(options: argparse.Namespace, config: Configuration) -> None:
    mode = config.settings.permission_mode
    found = [rule for layer in rules.by_layer(config) for rule in layer]
    if options.json:
        console.say_json({"mode": mode, "rules": found}, indent=True)
    else:
        console.say(explaining.listing(mode, found))


def _explain(options: argparse.Namespace, config: Configuration) -> None:
    async def explained() -> explaining.Explanation:
        async with app.open_to_inspect(config) as session:
            return await explaining.explain(session.runtime, options.tool, options.subject)

    explanation = asyncio.run(explained())
    if options.json:
        console.say_json(explanation, indent=True)
    else:
        console.say(str(explanation))
