"""`ketch acp`."""

import asyncio

from ketch.frontends.acp import stdio
from ketch.frontends.cli import console
from ketch.frontends.cli.parser import Parser, permission_settings


def main(arguments: list[str]) -> int:
    parser = Parser("ketch acp", "Serve an editor on stdin and stdout. The editor starts this.")
    parser.add_argument("--model", help="a tier (sonnet), an id, provider/model, or local")
    parser.add_argument("--agent", metavar="NAME", help="let this agent lead")
    parser.add_permissions()
    parser.add_shared()
    options = parser.parse_args(arguments)
    console.configure_log(options.verbose)
    pipes = stdio.claim()

    # Only now, as the SDK is slow to import and --help does not need it.
    from ketch.frontends.acp.opening import Flags
    from ketch.frontends.acp.server import serve

    settings = permission_settings(options)
    flags = Flags(options.model, options.agent, settings, options.trust, options.bare)
    asyncio.run(serve(pipes, flags))
    return 0
