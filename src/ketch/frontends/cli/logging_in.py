"""Connect a provider by questions on plain lines."""

import argparse
import asyncio
import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager

from ketch.config.layers import Configuration
from ketch.features.models.connecting import Walkthrough
from ketch.features.models.dialogue import GaveUpError, Option
from ketch.features.models.keyring import Keyring
from ketch.frontends.cli import common, console, questions
from ketch.llm.credentials import DEFAULT_ACCOUNT
from ketch.llm.routing import NoProviderError
from ketch.text import columns

_SHOWN_OPTIONS = 20
_LOCAL_MODES = 3


def first_model(options: argparse.Namespace) -> str | None:
    """For a run that has found no model set up."""
    console.note("No model is set up yet.")
    try:
        return asyncio.run(walk_through(common.configuration(options)))
    except GaveUpError:
        raise NoProviderError from None


async def walk_through(
    config: Configuration, provider: str = "", account: str = DEFAULT_ACCOUNT
) -> str | None:
    async with Keyring.open(config) as keyring:
        model = await Walkthrough(keyring, _Lines(), account).run(provider)
    if model is not None:
        console.note(f"The default model is now {model}.")
    return model


class _Lines:
    async def choose(self, title: str, options: list[Option], takes_text: bool = False) -> str:
        console.note(title)
        matching = options
        while True:
            shown = matching[:_SHOWN_OPTIONS]
            rows = [[f"{at:3}", each.name, each.note] for at, each in enumerate(shown, 1)]
            console.note(columns(rows, left=3))
            if len(matching) > len(shown):
                console.note(
                    f"and {len(matching) - len(shown)} more. Type part of a name to search."
                )
            answer = await questions.read_line("Number or name (enter to leave): ")
            if not answer:
                raise GaveUpError
            if numbered := [each for at, each in enumerate(shown, 1) if str(at) == answer]:
                return numbered[0].name
            found = [each for each in options if answer.lower() in each.name.lower()]
            is_own = takes_text and not found and not answer.isdecimal()
            if is_own or any(each.name == answer for each in found):
                return answer
            matching = found or options

    async def ask(self, title: str, remark: str, is_secret: bool = False) -> str:
        with _echo(not is_secret):
            console.note(remark)
            answer = await questions.read_line(f"{title}: ")
        if not answer:
            raise GaveUpError
        return answer

    def say(self, text: str) -> None:
        console.note(text)

    def show_wait(self, text: str) -> None:
        console.note(text)

    def hand_over(self, link: str) -> None:
        """On a line of its own, it can be clicked as it is."""


@contextmanager
def _echo(is_on: bool) -> Iterator[None]:
    if is_on:
        yield
        return
    before, quiet = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
    quiet[_LOCAL_MODES] &= ~termios.ECHO
    termios.tcsetattr(sys.stdin, termios.TCSANOW, quiet)
    try:
        yield
    finally:
        # What was typed and not read may be part of a key, and must not reach the shell.
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)
        console.note("")
