"""`ketch [prompt]`: choose between the terminal UI and plain output."""

import argparse

from ketch.frontends.cli import console, parser


def main(arguments: list[str]) -> int:
    return start(parser.run_options(arguments))


def start(options: argparse.Namespace) -> int:
    console.configure_log(options.verbose)
    if options.detach:
        from ketch.frontends.cli import detached

        return detached.main(options)
    is_one_shot = bool(options.print or options.prompt or options.output_format != "text")
    if console.has_screen() and not is_one_shot:
        from ketch.frontends.cli import fullscreen

        return fullscreen.main(options)
    from ketch.frontends.cli import plain

    return plain.main(options, is_one_shot)
