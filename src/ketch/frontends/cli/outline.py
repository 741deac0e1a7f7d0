"""Every command with its flags, as the parsers have them."""

import argparse
from collections.abc import Iterator
from importlib import import_module

import msgspec

from ketch.frontends.cli.parser import SUBCOMMANDS, HelpWanted, Parser, run_parser


class Flag(msgspec.Struct, frozen=True):
    names: list[str]
    takes_value: bool
    choices: list[str]


class Command(msgspec.Struct, frozen=True):
    # As in "ketch session list".
    line: str
    actions: list[str]
    flags: list[Flag]


def commands() -> Iterator[Command]:
    yield Command("ketch", list(SUBCOMMANDS), _flags(run_parser()))
    for name, subcommand in SUBCOMMANDS.items():
        module = import_module(f"ketch.frontends.cli.{subcommand.module}")
        try:
            module.main(["--help"])
        except HelpWanted as wanted:
            yield from _with_actions(f"ketch {name}", wanted.parser)


def _with_actions(line: str, parser: Parser) -> Iterator[Command]:
    positional = [each for each in parser._actions if not each.option_strings]
    actions = (positional[0].choices if positional else None) or []
    yield Command(line, list(actions), _flags(parser))
    if positional and isinstance(positional[0], argparse._SubParsersAction):
        for name, inner in positional[0].choices.items():
            yield from _with_actions(f"{line} {name}", inner)


def _flags(parser: Parser) -> list[Flag]:
    return [
        Flag(list(each.option_strings), each.nargs != 0, [str(c) for c in each.choices or []])
        for each in parser._actions
        if each.option_strings and each.help != argparse.SUPPRESS
    ]
