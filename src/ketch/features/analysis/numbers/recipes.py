"""jq commands for a JSON Lines log. They pass over lines that are no JSON, and stream."""

import json
import shlex
from collections.abc import Mapping

from ketch.features.analysis import fields
from ketch.features.analysis.numbers.errors import LEVELS, NO_ERROR
from ketch.features.analysis.numbers.results import FieldRole, Recipe

# As pino and bunyan number their levels.
ERROR_NUMBERS = ("50", "60")
_RECORDS = "inputs | fromjson? | objects"


def recipes_for(roles: Mapping[FieldRole, list[fields.Path]], files: list[str]) -> list[Recipe]:
    names = [f"./{name}" if name.startswith("-") else name for name in files]

    def recipe(title: str, program: str, *arguments: str) -> Recipe:
        return Recipe(title, shlex.join(["jq", "-cnR", *arguments, program, *names]))

    found = [recipe("Count each key", _tally("keys[]"))]
    for role in ("level", "status"):
        if paths := roles.get(role):
            found.append(recipe(f"Count by {role}", _tally(f"{_get(paths[0])} | values")))
    if test := _is_error(roles):
        found.append(recipe("Errors", f"{_RECORDS} | select({test})"))
    if paths := roles.get("time"):
        seconds = "until(. < 1e11; . / 1000) | floor | todate"
        text = f'if type == "number" then {seconds} else tostring end'
        found.append(
            recipe("Count by hour", _tally(f"{_get(paths[0])} | values | {text} | .[:13]"))
        )
    if paths := roles.get("id"):
        program = f"{_RECORDS} | select(({_get(paths[0])} | tostring) == $id)"
        found.append(recipe("Records with one id, in place of ID", program, "--arg", "id", "ID"))
    if paths := roles.get("duration"):
        value = _get(paths[0])
        timed = f"{_RECORDS} | select({value} | numbers)"
        program = f"reduce ({timed}) as $r ([]; . + [$r] | sort_by(0 - {value}) | .[:10]) | .[]"
        found.append(recipe("The ten slowest", program))
    return found


def _get(path: fields.Path) -> str:
    """Keys are strings and never jq's syntax, whatever they hold."""
    return "." + "".join(f"[{json.dumps(key)}]?" for key in path)


def _tally(values: str) -> str:
    return f"reduce ({_RECORDS} | {values} | tostring) as $v ({{}}; .[$v] += 1)"


def _is_error(roles: Mapping[FieldRole, list[fields.Path]]) -> str:
    bad = ",".join(map(json.dumps, (*LEVELS, *ERROR_NUMBERS)))
    levels, errors = roles.get("level", []), roles.get("error", [])
    tests = [f"({_get(path)} | tostring | ascii_downcase | IN({bad}))" for path in levels]
    fine = ",".join(map(json.dumps, NO_ERROR))
    unset = f"IN(0,[],{{}}) or (tostring | ascii_downcase | IN({fine}))"
    tests += [f"({_get(path)} | {unset} | not)" for path in errors]
    return f"[{', '.join(tests)}] | any" if tests else ""
