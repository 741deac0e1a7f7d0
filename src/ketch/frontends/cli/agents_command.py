"""`ketch agents`."""

import argparse
import os

from ketch.engine.workspace import Workspace
from ketch.features.guides import agents, reports
from ketch.features.guides.reading import Reader
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser


def main(arguments: list[str]) -> int:
    parser = common.with_json(Parser("ketch agents", "List the agents. --agent picks one."))
    options = parser.parse_args(arguments)
    show(reports.of_agents(agents.find(reader(options))), options)
    return 0


def reader(options: argparse.Namespace) -> Reader:
    config = common.configuration(options)
    return Reader(config, Workspace(config, os.environ))


def show(report: reports.Report, options: argparse.Namespace) -> None:
    if options.json:
        console.say_json(report.rows, indent=True)
    else:
        console.say(report.as_table())
    for problem in report.problems:
        console.note(f"ketch: {problem}")
