"""`ketch init`."""

import json
import os

from ketch.config.settings import json_schema
from ketch.features.instructions.loading import FILE_NAMES
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser

_INSTRUCTIONS = """\
# Instructions for coding agents

## Commands

<!-- How to build, test and lint. -->

## Conventions

<!-- What a newcomer would get wrong. Every request carries this file, so keep it short. -->
"""
_SETTINGS = """\
{
  // Shared with everyone on the project. Your own go in settings.local.json.
  "$schema": "./settings.schema.json"
}
"""


def main(arguments: list[str]) -> int:
    parser = Parser("ketch init", "Add ketch's files to this project. Nothing is overwritten.")
    options = common.with_json(parser).parse_args(arguments)
    root = common.paths_of(options).project
    # A new KETCH.md would hide the instructions that the project already has.
    present = [name for name in FILE_NAMES if os.path.lexists(root / name)]
    files = {
        present[0] if present else "KETCH.md": _INSTRUCTIONS,
        ".ketch/settings.json": _SETTINGS,
        ".ketch/settings.schema.json": json.dumps(json_schema(), indent=2) + "\n",
        ".ketch/.gitignore": "settings.local.json\n",
    }
    (root / ".ketch").mkdir(exist_ok=True)
    outcome: dict[str, list[str]] = {"created": [], "kept": []}
    for name, content in files.items():
        try:
            with (root / name).open("x", encoding="utf-8") as file:
                file.write(content)
            outcome["created"].append(name)
        except FileExistsError:
            outcome["kept"].append(name)
    if options.json:
        console.say_json(outcome)
        return 0
    for verb, names in outcome.items():
        for name in names:
            console.say(f"{verb:<8}{root / name}")
    return 0
