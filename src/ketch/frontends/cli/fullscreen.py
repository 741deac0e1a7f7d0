"""`ketch` with no prompt, in a terminal. The first stage starts before anything heavy loads."""

import argparse
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from ketch.frontends.cli import console
from ketch.frontends.cli.main import exit_code_of
from ketch.frontends.tui.early import EarlyStage
from ketch.frontends.tui.tether import Tether

if TYPE_CHECKING:
    from ketch.api import Session
    from ketch.frontends.tui.launch import Request


def main(options: argparse.Namespace) -> int:
    return tethered(partial(_run, options))


def tethered(run: Callable[[Tether], int]) -> int:
    """In a process that can leave the shell. Whoever waits for it at its end gets its exit code."""
    tether = Tether.split_off()
    try:
        code = run(tether)
    except BaseException as error:
        tether.tell(exit_code_of(error))
        raise
    tether.tell(code)
    return code


def hold_log() -> "_HeldLog":
    held = _HeldLog()
    logging.getLogger("ketch").handlers = [held]
    for name in ("asyncio", "py.warnings"):
        logging.getLogger(name).addHandler(held)
    logging.captureWarnings(True)
    return held


def _run(options: argparse.Namespace, tether: Tether) -> int:
    held = hold_log()
    early = EarlyStage()
    farewell: list[str] = []
    try:
        with early:
            import asyncio

            from ketch.frontends.tui import launch

            ending = asyncio.run(launch.run(early, request_of(options, farewell, tether)))
    finally:
        if unsent := early.take_unsent():  # the settings did not load, so it has no place
            farewell += ["Your unsent text:", unsent]
        with suppress(OSError):  # the terminal is gone
            for line in [*(held.lines if options.verbose else []), *farewell]:
                console.note(line)
    if ending.error is not None:
        raise ending.error
    return ending.code


class _HeldLog(logging.Handler):
    """The log waits until the screen has been given back."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.lines = [*self.lines[-200:], self.format(record)]


def request_of(options: argparse.Namespace, farewell: list[str], tether: Tether) -> "Request":
    from ketch.frontends.cli import building
    from ketch.frontends.tui.launch import Request

    def changed(**changes: object) -> "Session":
        return building.session(argparse.Namespace(**vars(options) | changes), True)

    def other(session_id: str | None, model: str | None) -> "Session":
        return changed(resume=session_id or False, new=False, fork=False, model=model)

    wants_picker = options.resume is True and not options.new and not options.fork
    return Request(
        options.cwd,
        options.trust,
        options.bare,
        wants_picker,
        first_session=lambda: changed(new=options.new or wants_picker),
        other_session=other,
        farewell=farewell,
        tether=tether,
    )
