"""`ketch mcp serve`."""

import argparse
import asyncio
import signal
from collections.abc import Coroutine
from typing import Any

from ketch.errors import UsageError
from ketch.frontends.acp import stdio
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser, dollars, permission_settings

EXAMPLES = """examples:
  claude mcp add ketch -- ketch mcp serve --permission-mode auto
  codex mcp add ketch -- ketch mcp serve --permission-mode auto"""


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--model", help="for agents that name none")
    parser.add_permissions()
    parser.add_argument("--budget", type=dollars, metavar="USD", help="for all agents together")
    parser.add_argument("--member", metavar="SESSION_ID", help="act as this running agent")
    parser.add_shared()


def run(options: argparse.Namespace) -> None:
    console.configure_log(options.verbose)
    named = {"model": options.model, "maxBudget": options.budget}
    flags = permission_settings(options) | {key: value for key, value in named.items() if value}
    if options.member is None:
        asyncio.run(_until_signal(_lead(options, flags, _claim_pipes())))
    elif flags:
        raise UsageError("--member has that agent's own model, rights and budget. Leave them out.")
    else:
        asyncio.run(_until_signal(_talk_back(options)))


def _claim_pipes() -> stdio.Pipes:
    try:
        return stdio.claim()
    except UsageError as error:
        raise UsageError(
            "An MCP client starts `ketch mcp serve`, on pipes. See `ketch mcp serve --help`."
        ) from error


async def _until_signal(work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)

    def stop() -> None:
        if not task.cancelling():  # a client may send several, and the clean-up must finish
            task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()


async def _talk_back(options: argparse.Namespace) -> None:
    from ketch.frontends.mcp.member import Member

    member = Member(common.paths_of(options), options.member)
    await member.require_running()
    pipes = _claim_pipes()
    # Only now, as the library is slow to import and an error does not need it.
    from ketch.frontends.mcp.asking import Asking
    from ketch.frontends.mcp.server import serve

    await serve(pipes, member, Asking())


async def _lead(options: argparse.Namespace, flags: dict[str, object], pipes: stdio.Pipes) -> None:
    from ketch import app
    from ketch.engine.runtime import Launch
    from ketch.frontends.mcp import leading
    from ketch.frontends.mcp.asking import Asking
    from ketch.frontends.mcp.server import serve

    asking = Asking()
    wanted = app.Options(
        cwd=options.cwd,
        flags=flags,
        resume=False,
        fork=False,
        trust=options.trust,
        bare=options.bare,
        timeout=None,
        launch=Launch(),
        responders=asking.responders,
        listeners_answer=False,
    )
    async with leading.opened(wanted, lambda text: console.note(f"ketch: {text}")) as lead:
        asking.secrets = lead.runtime.secrets
        await serve(pipes, lead, asking)
