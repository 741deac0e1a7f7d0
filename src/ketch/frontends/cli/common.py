"""What the subcommands share."""

import argparse
import os
from typing import TYPE_CHECKING

from ketch.config import layers
from ketch.config.layers import Configuration
from ketch.config.paths import Paths
from ketch.frontends.cli import console
from ketch.frontends.cli.parser import Parser

if TYPE_CHECKING:
    from ketch.store.ledger import Ledger, SessionRecord


def with_json(parser: Parser) -> Parser:
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_shared()
    return parser


def paths_of(options: argparse.Namespace) -> Paths:
    return Paths.discover(options.cwd, os.environ)


def configuration(
    options: argparse.Namespace, flags: dict[str, object] | None = None
) -> Configuration:
    return with_warnings_shown(quiet_configuration(options, flags))


def quiet_configuration(
    options: argparse.Namespace, flags: dict[str, object] | None = None
) -> Configuration:
    """For where a session that follows shows the warnings."""
    paths = paths_of(options)
    return layers.load(paths, os.environ, flags or {}, trust=options.trust, bare=options.bare)


async def chosen_session(
    options: argparse.Namespace, ledger: "Ledger", paths: Paths
) -> "SessionRecord":
    return await (ledger.latest(paths.project) if options.id is None else ledger.find(options.id))


def with_warnings_shown(config: Configuration) -> Configuration:
    for warning in config.warnings:
        console.note(f"ketch: {warning}")
    return config
