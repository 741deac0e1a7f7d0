"""`ketch [prompt]`: from arguments to a session."""

import argparse
import asyncio
import os
from typing import Any

from ketch.api import Session
from ketch.config import jsonc, layers, userfiles
from ketch.config.paths import Paths, absolute
from ketch.errors import KetchError, UsageError
from ketch.events import Answer, Request
from ketch.frontends.cli import console, oneshot, parser, stdin
from ketch.llm.routing import NoProviderError


def main(arguments: list[str]) -> int:
    options = parser.run_options(arguments)
    console.configure_log(options.verbose)
    try:
        prompt = stdin.prompt_from(options.prompt)
        is_one_shot = options.print or options.prompt or options.output_format != "text"
        if not prompt.strip() and (is_one_shot or not console.is_terminal()):
            raise UsageError('There is no prompt. Run `ketch "what to do"`, or pipe one in.')
        if console.is_terminal() and not options.trust:
            _offer_trust(options)
        try:
            return asyncio.run(_run(options, prompt, {}))
        except NoProviderError:
            if options.model or not console.is_terminal():
                raise
        from ketch.frontends.cli import questions

        return asyncio.run(_run(options, prompt, questions.choose_provider()))
    except KetchError as error:
        oneshot.report_failed_start(error, options.output_format)
        raise


def _offer_trust(options: argparse.Namespace) -> None:
    config = layers.load(Paths.discover(options.cwd, os.environ), os.environ, {}, bare=options.bare)
    if config.untrusted:
        from ketch.frontends.cli import questions

        questions.offer_trust(config)


async def _run(options: argparse.Namespace, prompt: str, settings: dict[str, object]) -> int:
    if options.resume is True and not options.new and console.is_terminal():
        from ketch.frontends.cli import questions

        options.resume = await questions.pick_session(Paths.discover(options.cwd, os.environ))
    session = _session(options, settings)
    if prompt:
        return await oneshot.run(session, prompt, options.output_format, options.verbose)
    from ketch.frontends.cli import chat

    return await chat.run(session, options.verbose)


def _session(options: argparse.Namespace, settings: dict[str, object]) -> Session:
    limits = {"maxTurns": options.max_turns, "maxBudget": options.budget}
    settings = settings | parser.permission_settings(options)
    resume = options.latest if options.resume is None else options.resume
    return Session(
        cwd=options.cwd,
        model=options.model,
        resume=False if options.new else resume,
        fork=options.fork and not options.new,
        add_dirs=[absolute(path) for path in options.add_dir],
        settings=settings | {key: value for key, value in limits.items() if value is not None},
        timeout=options.timeout,
        context=_context(options.context),
        append_system_prompt=options.append_system_prompt,
        json_schema=_read_schema(options.json_schema) if options.json_schema else None,
        respond=_respond if console.is_terminal() else None,
        trust=options.trust,
        bare=options.bare,
    )


async def _respond(request: Request) -> Answer:
    from ketch.frontends.cli import answering

    return await answering.respond(request)


def _context(name: str | None) -> str | None:
    """A file on the command line is named from the shell's folder, whatever --cwd says."""
    is_file = name and not name.isidentifier() and os.path.isfile(name)  # noqa: PTH113
    return str(absolute(name)) if name and is_file else name


def _read_schema(name: str) -> dict[str, Any]:
    text = userfiles.read_text(absolute(name))
    if text is None:
        raise UsageError(f"--json-schema: there is no file {name}.")
    root = jsonc.parse(text, name)
    if root is None or not isinstance(root.value, dict):
        raise UsageError(f"{name}: expected a JSON Schema, as in {{...}}.")
    return root.value
