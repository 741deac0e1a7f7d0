"""`ketch launch --agents NAME`: a session that an agent leads, whichever program runs it."""

import argparse
from typing import get_args

from ketch.engine.profiles import OWN_PROVIDER, Provider
from ketch.frontends.cli import console, parser, run
from ketch.frontends.cli.parser import Parser


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    is_interactive = not (options.print or options.prompt or options.output_format != "text")
    if is_interactive and console.has_screen() and not options.detach:
        from ketch.frontends.cli import joining

        if joining.has_own_screen(options):
            return joining.main(options)
    return run.start(options)


def _options(arguments: list[str]) -> argparse.Namespace:
    """Its own two flags, and then all of those of `ketch`."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    whole = _with_own_flags(parser.run_parser())
    whole.prog, whole.epilog = "ketch launch", ""
    whole.usage = "ketch launch --agents NAME [--provider PROVIDER] [options] [prompt]"
    whole.description = "Start an agent. With a prompt it runs one turn and exits."
    whole.parse_intermixed_args(arguments[:end])  # for its help and its complaints
    own, rest = _with_own_flags(Parser(whole.prog)).parse_known_args(arguments[:end])
    options = parser.run_options([*rest, *arguments[end:]])
    if own.agents and options.agent:
        whole.error("--agents and --agent are the same: give one")
    options.agent, options.provider = own.agents or options.agent, own.provider
    if not options.agent:
        whole.error("name the agent with --agents. `ketch agents` lists them")
    return options


def _with_own_flags(given: Parser) -> Parser:
    providers = (*get_args(Provider), OWN_PROVIDER)
    given.add_argument("--agents", metavar="NAME", help="the agent to start")
    given.add_argument(
        "--provider",
        choices=providers,
        metavar="PROVIDER",
        help=f"what runs it, whatever its file says: {', '.join(providers)}",
    )
    return given
