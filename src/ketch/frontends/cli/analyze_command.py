"""`ketch analyze`."""

import argparse
import asyncio
import signal

from ketch.api import Session, runtime_of
from ketch.errors import LimitError
from ketch.features.analysis import request, running
from ketch.features.analysis.report import Report, as_markdown
from ketch.features.analysis.request import AnalyzeParameters
from ketch.frontends.cli import console
from ketch.frontends.cli.oneshot import EXIT_CODES
from ketch.frontends.cli.parser import Parser, dollars
from ketch.frontends.cli.progress import ProgressPrinter


def main(arguments: list[str]) -> int:
    parser = Parser("ketch analyze", "Answer a question about files or folders of any size.")
    parser.usage = 'ketch analyze PATH... "question" [options]'
    request.add_arguments(parser)
    parser.add_argument("--model", help="the model whose provider's tiers do the work, or local")
    parser.add_argument("--budget", type=dollars, metavar="USD", help="the most to spend")
    parser.add_shared()
    options = parser.parse_intermixed_args(arguments)
    given = request.from_options(parser, options)
    console.configure_log(options.verbose)
    try:
        report = asyncio.run(_run(options, given))
    except LimitError as error:
        console.note(f"ketch: {error}")
        return EXIT_CODES["limit"]
    if report is None:
        return EXIT_CODES["interrupted"]
    if options.json:
        console.say_json(report, indent=True)
    else:
        console.say(as_markdown(report))
    return EXIT_CODES["failed" if report.has_failures else "done"]


async def _run(options: argparse.Namespace, given: AnalyzeParameters) -> Report | None:
    """None if it was interrupted."""
    session = Session(
        cwd=options.cwd,
        model=options.model,
        settings={} if options.budget is None else {"maxBudget": options.budget},
        trust=options.trust,
        bare=options.bare,
    )
    async with session:
        runtime = runtime_of(session)
        printing = asyncio.create_task(_show_progress(session, options.verbose))
        work = asyncio.create_task(running.analyze(runtime, given))
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, work.cancel)
        await asyncio.wait([work])
    await printing  # which ends as the session closes
    if not work.cancelled():
        return work.result()
    kept = " Finished parts are kept, so the same command does only the rest."
    console.note(f"\nketch: Interrupted.{kept if runtime.settings.session_persist else ''}")
    return None


async def _show_progress(session: Session, is_verbose: bool) -> None:
    printer = ProgressPrinter(is_verbose)
    async for event in session.events():
        printer.show(event)
