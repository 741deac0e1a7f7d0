"""`ketch --detach`: the terminal UI, begun without a terminal.

It keeps the caller's streams until the session is up, so that a failed start is reported as ever.
"""

import argparse
import asyncio
import sys
from contextlib import redirect_stdout
from functools import partial

from msgspec.structs import replace

from ketch.api import Session, runtime_of
from ketch.engine import slash
from ketch.errors import KetchError, UsageError
from ketch.features.neighbours.feature import presence_of
from ketch.frontends import typed
from ketch.frontends.cli import console, fullscreen, oneshot, plain, stdin
from ketch.frontends.tui import early, launch
from ketch.frontends.tui.tether import Tether


def main(options: argparse.Namespace) -> int:
    try:
        if None in (sys.__stdin__, sys.__stdout__, sys.__stderr__):
            raise UsageError("--detach cannot start with a closed stream. Redirect it instead.")
        if options.resume is True and not options.new:
            raise UsageError("--detach cannot ask which session to resume. Give its id, or use -c.")
        prompt = stdin.prompt_from(options.prompt)
        if console.is_terminal() and not options.trust:
            plain.offer_trust(options)
        return fullscreen.tethered(partial(_run, options, prompt))
    except KetchError as error:
        oneshot.report_failed_start(error, options.output_format)
        raise


def _run(options: argparse.Namespace, prompt: str, tether: Tether) -> int:
    early.exit_on_signals()
    written = stdin.joined(options.prompt)
    errand = launch.Errand(
        written, prompt, partial(_check, written), partial(_report, options.output_format)
    )
    request = replace(fullscreen.request_of(options, [], tether), errand=errand)
    ending = asyncio.run(launch.run(early.EarlyStage(), request))
    for line in request.farewell:
        console.note(line)
    if ending.error is not None:
        raise ending.error
    return ending.code


async def _check(written: str, session: Session) -> None:
    runtime = runtime_of(session)
    await presence_of(runtime).require_reachable()
    if await typed.is_command_of(session, written):
        await runtime.commands.find(slash.split(written)[0])
    for warning in runtime.config.warnings:
        console.note(f"ketch: {warning}")


def _report(output_format: str, session_id: str) -> None:
    with redirect_stdout(sys.__stdout__):  # Textual catches what is printed
        if output_format == "text":
            console.say(session_id)
        else:
            console.say_json({"session_id": session_id})
    fullscreen.hold_log()
