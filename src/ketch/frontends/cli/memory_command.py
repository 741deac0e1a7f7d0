"""`ketch memory`."""

import argparse
import os
from typing import get_args

from ketch.engine.runtime import Persona
from ketch.engine.secrets import Secrets
from ketch.engine.workspace import Workspace
from ketch.features.guides import agents
from ketch.features.guides.reading import Reader
from ketch.features.memory import meaning, reports, showing
from ketch.features.memory.changing import Editor
from ketch.features.memory.files import Stored
from ketch.features.memory.places import Scope
from ketch.features.memory.store import Store
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser
from ketch.text import well_formed


def main(arguments: list[str]) -> int:
    parser = Parser("ketch memory", "See and delete what ketch remembers. Each memory is a file.")
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    for name, summary, run in (
        ("list", "all of them, newest first", _list),
        ("show", "one, with its facts", _show),
        ("search", "those that fit some words best", _search),
        ("delete", "delete one; /memory undo brings it back", _delete),
        ("setup", "fetch a 23 MB model, so that searches go by meaning too", _set_up),
    ):
        action = common.with_json(actions.add_parser(name, help=summary))
        action.set_defaults(run=run)
        action.add_argument("--agent", metavar="NAME", help="this agent's own too")
        action.add_argument("--scope", choices=get_args(Scope), help="only in this scope")
        if name not in ("list", "setup"):
            action.add_argument("words", nargs="+", metavar="TEXT" if name == "search" else "NAME")
    is_bare = not arguments or (arguments[0].startswith("--") and arguments[0] != "--help")
    options = parser.parse_args(["list", *arguments] if is_bare else arguments)
    config = common.configuration(options)
    workspace, persona = Workspace(config, os.environ), Persona()
    if options.agent:
        persona = agents.named(agents.find(Reader(config, workspace)), options.agent).persona
    store = Store(config, workspace, persona)
    options.run(options, store)
    for problem in store.problems:
        console.note(f"ketch: {problem}")
    return 0


def _list(options: argparse.Namespace, store: Store) -> None:
    _print(options, store.all(with_shadowed=bool(options.scope)))


def _search(options: argparse.Namespace, store: Store) -> None:
    _print(options, store.search(" ".join(options.words)))


def _print(options: argparse.Namespace, found: list[Stored]) -> None:
    found = [each for each in found if options.scope in (None, each.entry.scope)]
    if options.json:
        console.say_json(list(map(showing.as_json, found)), indent=True)
    else:
        console.say(reports.table(found))


def _show(options: argparse.Namespace, store: Store) -> None:
    stored = store.read(" ".join(options.words), options.scope)
    if options.json:
        console.say_json(showing.as_json(stored), indent=True)
    else:
        console.say(reports.in_full(store, stored))


def _delete(options: argparse.Namespace, store: Store) -> None:
    path = well_formed(str(Editor(store, Secrets()).delete(" ".join(options.words), options.scope)))
    if options.json:
        console.say_json({"deleted": path})
    else:
        console.say(f"Deleted {path}")


def _set_up(options: argparse.Namespace, store: Store) -> None:
    store.set_up_meaning()
    if options.json:
        console.say_json({"model": meaning.REPOSITORY})
    else:
        console.say("Memories are now searched by meaning too, in every project.")
