"""`ketch [prompt]`: choose between the terminal UI and plain output."""

import argparse

from ketch.frontends.cli import console, parser


def main(arguments: list[str]) -> int:
    options = parser.run_options(arguments)
    is_surely_prompt = options.print or options.latest or options.resume or "--" in arguments
    if options.prompt and options.prompt[0].isalpha() and not is_surely_prompt:
        from ketch.frontends.cli import slips

        slips.refuse_subcommand(options.prompt)
    return start(options)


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
