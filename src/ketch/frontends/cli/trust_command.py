"""`ketch trust`."""

import os

from ketch.config import layers, trust
from ketch.errors import KetchError
from ketch.frontends.cli import common, console, questions
from ketch.frontends.cli.parser import Parser
from ketch.text import well_formed


def main(arguments: list[str]) -> int:
    parser = Parser("ketch trust", "Let this project's settings apply, and its tests run unasked.")
    common.with_json(parser)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--revoke", action="store_true", help="take the trust back")
    action.add_argument("--status", action="store_true", help="only show what waits for trust")
    action.add_argument("-y", "--yes", action="store_true", help="do not ask first")
    options = parser.parse_args(arguments)
    paths = common.paths_of(options)
    if options.revoke:
        trust.revoke(paths)
    elif not options.status:
        _grant(layers.load(paths, os.environ, {}), asks=console.is_terminal() and not options.yes)
    config = layers.load(paths, os.environ, {})
    if options.json:
        waiting = {part.name: part.content for part in config.untrusted}
        project = well_formed(str(paths.project))
        console.say_json({"project": project, "trusted": config.trusted, "waiting": waiting}, True)
        return 0
    console.say(f"{paths.project} is {'trusted' if config.trusted else 'not trusted'}.")
    for part in config.untrusted:
        console.say(str(part))
    return 0


def _grant(config: layers.Configuration, asks: bool) -> None:
    if asks and config.untrusted:
        if not questions.offer_trust(config):
            raise KetchError("Nothing was changed.")
        return
    for part in config.untrusted:
        console.note(str(part))
    trust.grant(config.paths, config.untrusted)
