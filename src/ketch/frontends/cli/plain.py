"""A run without the terminal UI: one turn, one slash command, or a chat by lines."""

import argparse
import asyncio
import os

from ketch.config import layers
from ketch.config.paths import Paths
from ketch.errors import KetchError, UsageError
from ketch.frontends.cli import building, console, oneshot, stdin
from ketch.llm.routing import NoProviderError


def main(options: argparse.Namespace, is_one_shot: bool) -> int:
    try:
        prompt = stdin.prompt_from(options.prompt)
        if not prompt.strip() and (is_one_shot or not console.is_terminal()):
            raise UsageError('There is no prompt. Run `ketch "what to do"`, or pipe one in.')
        if console.is_terminal() and not options.trust:
            offer_trust(options)
        try:
            return asyncio.run(_run(options, prompt))
        except NoProviderError:
            if options.model or options.bare or not console.is_terminal():
                raise
        from ketch.frontends.cli import logging_in

        options.model = logging_in.first_model(options)
        return asyncio.run(_run(options, prompt))
    except KetchError as error:
        oneshot.report_failed_start(error, options.output_format)
        raise


def offer_trust(options: argparse.Namespace) -> None:
    config = layers.load(Paths.discover(options.cwd, os.environ), os.environ, {}, bare=options.bare)
    if config.untrusted:
        from ketch.frontends.cli import questions

        questions.offer_trust(config)


async def _run(options: argparse.Namespace, prompt: str) -> int:
    if options.resume is True and not options.new and console.is_terminal():
        from ketch.frontends.cli import questions

        options.resume = await questions.pick_session(Paths.discover(options.cwd, os.environ))
    session = building.session(options)
    if prompt:
        # Only the arguments can name a command or a file. What is piped in stays text.
        typed = " ".join(word for word in options.prompt if word != "-")
        return await oneshot.run(session, prompt, typed, options.output_format, options.verbose)
    from ketch.frontends.cli import chat

    return await chat.run(session, options.verbose)
