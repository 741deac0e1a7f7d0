"""`ketch config`."""

import argparse
import json

from ketch.config import editing, layers, report
from ketch.config.settings import json_schema
from ketch.errors import UsageError
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser
from ketch.text import well_formed


def main(arguments: list[str]) -> int:
    parser = Parser("ketch config", "Show or change settings. Keys are dotted: providers.x.apiBase")
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    show = actions.add_parser("show", help="every setting, and the layer that it comes from")
    get = actions.add_parser("get", help="one setting's value")
    change = actions.add_parser("set", help="change one setting, in home unless --project")
    for action, run in ((show, _show), (get, _get), (change, _set)):
        common.with_json(action).set_defaults(run=run)
        action.add_argument("--project", action="store_true", help="the project's settings.json")
    get.add_argument("key")
    change.add_argument("key")
    change.add_argument("value", help="text, or JSON for numbers, lists and maps")
    schema = actions.add_parser("schema", help="the JSON Schema, for editors")
    common.with_json(schema).set_defaults(run=_schema)
    options = parser.parse_args(arguments)
    options.run(options)
    return 0


def _configuration(options: argparse.Namespace) -> layers.Configuration:
    if options.project:
        return common.with_warnings_shown(layers.only_project(common.paths_of(options)))
    return common.configuration(options)


def _show(options: argparse.Namespace) -> None:
    rows = report.rows(_configuration(options))
    if options.project:
        rows = [row for row in rows if row.layer != "default"]
    if options.json:
        console.say_json({row.key: {"value": row.value, "layer": row.layer} for row in rows}, True)
        return
    settings = [f"{row.key} = {json.dumps(row.value, ensure_ascii=False)}" for row in rows]
    width = min(60, max(map(len, settings), default=0))
    for setting, row in zip(settings, rows, strict=True):
        console.say(f"{setting:<{width}}  ({row.layer})")


def _get(options: argparse.Namespace) -> None:
    path, _ = editing.parse_key(options.key)
    value: object = report.masked_settings(_configuration(options))
    for key in path:
        if not isinstance(value, dict) or key not in value:
            raise UsageError(f"{options.key} is not set.")
        value = value[key]
    if isinstance(value, str) and not options.json:
        console.say(value)
    else:
        console.say_json(value)


def _set(options: argparse.Namespace) -> None:
    paths = common.paths_of(options)
    file, applies = editing.set_from_text(paths, options.key, options.value, options.project)
    if options.json:
        console.say_json({"key": options.key, "file": well_formed(str(file))})
    else:
        console.say(f"Set {options.key} in {file}")
    if not applies:
        console.note("ketch: parts of that file are ignored until you run `ketch trust`.")


def _schema(_options: argparse.Namespace) -> None:
    console.say_json(json_schema(), indent=True)
