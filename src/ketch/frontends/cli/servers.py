"""What `ketch serve` and `ketch web` share."""

import argparse
import asyncio
import logging
import os
import secrets
from collections.abc import Callable
from typing import Any

from starlette.types import ASGIApp

from ketch.config.layers import Configuration
from ketch.config.own_secrets import PASSWORD_VARIABLE, TOKEN_VARIABLE
from ketch.frontends.cli import common, console, parser
from ketch.frontends.cli.parser import Parser
from ketch.frontends.server import running
from ketch.frontends.server.guards import Hosts
from ketch.frontends.server.hub import Hub
from ketch.llm.routing import Router
from ketch.llm.transport import is_loopback


def server_parser(name: str, summary: str, port: int) -> Parser:
    result = Parser(f"ketch {name}", summary)
    add = result.add_argument
    add("--port", type=_port, default=port, help=f"default: {port}; 0 picks a free one")
    add("--host", default="127.0.0.1", help="the address to listen on; default: 127.0.0.1")
    add("--allow-host", action="append", default=[], metavar="NAME", help="answer to this name too")
    add("--model", help="for new sessions")
    add("--agent", metavar="NAME", help="leads new sessions")
    add("--budget", type=parser.dollars, metavar="USD", help="for each run of a session")
    result.add_permissions()
    result.add_shared()
    return result


def secret_from(variable: str) -> str | None:
    """Both servers' leave the environment, or the agent's commands could approve themselves."""
    taken = {name: os.environ.pop(name, "") for name in (TOKEN_VARIABLE, PASSWORD_VARIABLE)}
    return taken[variable].strip() or None


def new_secret() -> str:
    return secrets.token_urlsafe(18)


def run(options: argparse.Namespace, build: Callable[[Hub, Hosts], ASGIApp], news: str) -> int:
    console.configure_log(options.verbose)
    logging.getLogger("uvicorn").handlers = logging.getLogger("ketch").handlers
    named = {"model": options.model, "agent": options.agent}
    settings = parser.permission_settings(options)
    settings |= {"maxBudget": options.budget} if options.budget else {}
    config = common.configuration(options, settings | {k: v for k, v in named.items() if v})
    Router.of(config).resolve(config.settings.model)  # a missing key shows now, and not per request
    arguments = {"cwd": config.paths.cwd, "trust": options.trust, "bare": options.bare}
    asyncio.run(_serve(options, config, arguments | named | {"settings": settings}, build, news))
    return 0


async def _serve(
    options: argparse.Namespace,
    config: Configuration,
    arguments: dict[str, Any],
    build: Callable[[Hub, Hosts], ASGIApp],
    news: str,
) -> None:
    with running.listen(options.host, options.port) as listener:
        if not is_loopback(options.host):
            console.note("ketch: this is plain HTTP. Beyond this machine, use SSH or a TLS proxy.")
        greeting = f"ketch is at {running.address_of(listener)}\n{news}".strip()
        async with Hub.running(config, arguments) as hub:
            app = build(hub, Hosts(options.host, listener.getsockname()[1], options.allow_host))
            await running.serve(app, listener, lambda: console.say(greeting), hub.stop)


def _port(text: str) -> int:
    if not text.isdecimal() or len(text) > 5 or int(text) > 65_535:
        raise argparse.ArgumentTypeError("expected a port, from 0 to 65535")
    return int(text)
