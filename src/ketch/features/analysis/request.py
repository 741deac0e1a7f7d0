"""What is asked of an analysis, by the tool's arguments or by a command's."""

import argparse
from typing import Annotated, Literal, get_args

from msgspec import Meta

from ketch.engine.tools import Parameters

Focus = Literal["general", "security", "architecture", "performance"]
USAGE = 'PATH... "question" [--focus FOCUS] [--dry-run] [--json]'


class AnalyzeParameters(Parameters, frozen=True):
    paths: Annotated[list[str], Meta(min_length=1)]
    question: str
    focus: Focus = "general"
    dry_run: bool = False


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, focuses = parser.add_argument, get_args(Focus)
    add("words", nargs="*", metavar='PATH... "question"', help="files or folders, and what to ask")
    add("--focus", choices=focuses, default="general", metavar="FOCUS", help=", ".join(focuses))
    add("--dry-run", action="store_true", help="list the parts and the expected cost")
    add("--json", action="store_true", help="print JSON")


def from_options(parser: argparse.ArgumentParser, options: argparse.Namespace) -> AnalyzeParameters:
    if len(options.words) < 2:
        parser.error("give one or more paths, and then a question in quotes")
    *paths, question = options.words
    return AnalyzeParameters(paths, question, options.focus, options.dry_run)
