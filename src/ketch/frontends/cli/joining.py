"""`ketch launch` of an agent with `transport: tmux`: the person is put in Claude Code's pane."""

import argparse
import asyncio
import os
import signal
import sys
from contextlib import suppress

from ketch.api import Session, runtime_of
from ketch.engine.workspace import Workspace
from ketch.features.external.runner import Runner
from ketch.features.external.screen.program import ScreenProgram
from ketch.features.external.screen.window import EndedError, Window
from ketch.features.guides import agents
from ketch.features.guides.reading import Reader
from ketch.frontends.cli import building, common, console, plain

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def has_own_screen(options: argparse.Namespace) -> bool:
    """It first offers trust, on which a project's agent depends."""
    if not options.trust:
        plain.offer_trust(options)
    config, name = common.quiet_configuration(options), options.agent.lower()
    overrides = {name: options.provider} if options.provider else {}
    agent = agents.find(Reader(config, Workspace(config, {})), overrides).usable.get(name)
    program = agent.persona.program if agent else None
    return program is not None and program.transport == "tmux"


def main(options: argparse.Namespace) -> int:
    console.configure_log(options.verbose)
    asyncio.run(_run(building.session(options, has_own_dialogs=True)))
    return 0


async def _run(session: Session) -> None:
    async with session:
        runtime = runtime_of(session)
        common.with_warnings_shown(runtime.config)
        program = await runtime.services[Runner].opened()
        assert isinstance(program, ScreenProgram)
        window = await program.open_for_person()
        tasks = [asyncio.create_task(each) for each in (program.accompany(), _stay_in(window))]
        for number in _ENDINGS:
            asyncio.get_running_loop().add_signal_handler(number, tasks[1].cancel)
        try:
            ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        error = next((task.exception() for task in ended if not task.cancelled()), None)
        if error is not None and not (isinstance(error, EndedError) and error.is_clean):
            raise error


async def _stay_in(window: Window) -> None:
    """To leave the pane does not end it."""
    while True:
        await _attach(window)
        console.note(f"It goes on. Enter returns to it, and Ctrl+C ends it.\n{window.joining}")
        if not await _next_line():
            return


async def _attach(window: Window) -> None:
    # Not through `processes`: in a session of its own, it would not hear of a resize.
    environ = {name: value for name, value in os.environ.items() if name != "TMUX"}
    pane = window.pane
    client = await asyncio.create_subprocess_exec(*pane.attaching, cwd=pane.folder, env=environ)
    try:
        await client.wait()
    finally:
        with suppress(ProcessLookupError):  # it has left already
            client.terminate()
        await client.wait()


async def _next_line() -> str:
    loop, has_input = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, has_input.set)
    try:
        await has_input.wait()
    finally:
        loop.remove_reader(sys.stdin)
    return sys.stdin.readline()
