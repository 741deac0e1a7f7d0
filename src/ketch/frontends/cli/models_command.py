"""`ketch models`."""

import argparse
import asyncio

from ketch.config.layers import Configuration
from ketch.features.models.keyring import Keyring
from ketch.features.models.overview import Overview, Shelf, table
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser

_NOTHING = "No provider is set up, and no server runs here. Run `ketch auth login`."


def main(arguments: list[str]) -> int:
    parser = common.with_json(Parser("ketch models", "List the models within reach."))
    parser.add_argument("provider", nargs="*", help="default: all that are set up or running here")
    options = parser.parse_args(arguments)
    shelves = asyncio.run(_shelves(options, common.configuration(options)))
    offers = [offer for shelf in shelves for offer in shelf.offers]
    if options.json:
        console.say_json(offers, indent=True)
    elif offers or not shelves:
        console.say(table(offers) if offers else _NOTHING)
    elif not any(shelf.problem for shelf in shelves):
        console.say("No models are listed.")
    for shelf in shelves:
        if shelf.problem:
            older = " The models above are those known without it." if shelf.offers else ""
            console.note(f"ketch: {shelf.problem}{older}")
    return 1 if shelves and all(shelf.problem for shelf in shelves) else 0


async def _shelves(options: argparse.Namespace, config: Configuration) -> list[Shelf]:
    async with Keyring.open(config) as keyring:
        providers, overview = keyring.router.providers, Overview(keyring.router, keyring.catalog)
        for name in options.provider:
            providers.require_known(name)
        listed = asyncio.gather(*map(overview.of, options.provider or providers.usable()))
        found = [] if options.provider else await overview.running_here()
        return [*await listed, *found]
