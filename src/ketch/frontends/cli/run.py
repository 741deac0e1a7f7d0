"""`ketch [prompt]`: choose between the terminal UI and plain output."""

import os
import sys

from ketch.frontends.cli import console, parser


def main(arguments: list[str]) -> int:
    options = parser.run_options(arguments)
    console.configure_log(options.verbose)
    is_one_shot = bool(options.print or options.prompt or options.output_format != "text")
    has_screen = console.is_terminal() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    if has_screen and not is_one_shot:
        from ketch.frontends.cli import fullscreen

        return fullscreen.main(options)
    from ketch.frontends.cli import plain

    return plain.main(options, is_one_shot)
