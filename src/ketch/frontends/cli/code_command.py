"""`ketch code`."""

import argparse
import gc
import os
from collections.abc import Callable
from typing import get_args

from ketch.engine.workspace import Workspace
from ketch.features.code.asking import ask
from ketch.features.code.project import Project
from ketch.features.code.questions import (
    ABOUT_A_NAME,
    DEFAULT_DEPTH,
    MAX_DEPTH,
    MAX_LIMIT,
    Operation,
    Question,
)
from ketch.features.code.rendering import render
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser

_QUERIES = """queries:
  search WORDS         definitions whose names hold the words
  refs NAME            where it is called, imported or used
  context NAME         its source, callers and callees
  impact NAME [DEPTH]  its callers, and theirs
  trace NAME [DEPTH]   what it calls, and what they call
  outline PATH         the symbols of a file or folder
  structure [PATH]     folders, with their sizes and languages
  hotspots [LIMIT]     the symbols that the most files use

NAME may be Class.method. References are matched by name, not by type."""
_TRAILING_NUMBER = {"impact": "depth", "trace": "depth", "hotspots": "limit"}


def main(arguments: list[str]) -> int:
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    question = _question(parser, options)
    config = common.configuration(options)
    answer = ask(Project(Workspace(config, os.environ), config.paths.cache), question)
    if options.json:
        console.say_json(answer, indent=True)
    else:
        console.say(render(answer, "--offset "))
    gc.freeze()  # or the collection at exit would take longer than most queries
    return 0


def _parser() -> Parser:
    parser = Parser("ketch code", "Ask the index of this project's code.", _QUERIES)
    parser.usage = "ketch code QUERY [ARGUMENT ...] [options]"
    add = parser.add_argument
    add("op", choices=get_args(Operation), metavar="QUERY", help="see below")
    add("words", nargs="*", default=[], metavar="ARGUMENT", help="a name or a path")
    add("--path", default="", help="look only here, or mean the definition that is here")
    add("--depth", type=_between(1, MAX_DEPTH), default=DEFAULT_DEPTH, help="levels to follow")
    add("--limit", type=_between(1, MAX_LIMIT), default=0, help="rows to show")
    add("--offset", type=_between(0, 10**9), default=0, help="rows to skip")
    add("--json", action="store_true", help="print JSON")
    parser.add_shared()
    return parser


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not (text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"expected a whole number from {least} to {most}")
        return int(text)

    return number


def _question(parser: Parser, options: argparse.Namespace) -> Question:
    op, words = options.op, list(options.words)
    needs_name = op in ABOUT_A_NAME
    if op in _TRAILING_NUMBER and len(words) > needs_name and words[-1].isdecimal():
        option = _TRAILING_NUMBER[op]
        try:
            number = _between(1, MAX_DEPTH if option == "depth" else MAX_LIMIT)(words.pop())
        except argparse.ArgumentTypeError as error:
            parser.error(f"the {option}: {error}")
        setattr(options, option, number)
    if len(words) > 1 and op != "search":
        parser.error(f"{op} takes one {'name' if needs_name else 'path'}, not {len(words)}")
    subject = " ".join(words)
    name, path = (subject, options.path) if needs_name else ("", subject or options.path)
    if not (name.strip() if needs_name else path or op != "outline"):
        parser.error(f"{op} needs a {'name' if needs_name else 'path'}")
    return Question(op, name, path, options.depth, options.limit, options.offset)
