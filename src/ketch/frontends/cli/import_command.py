"""`ketch import`."""

import asyncio
import os
import sys
import termios
from collections.abc import Iterator
from pathlib import Path

from ketch.config.paths import absolute
from ketch.features.importing.plan import Plan
from ketch.features.importing.planning import PRODUCTS, make_plan
from ketch.frontends.cli import common, console, questions
from ketch.frontends.cli.parser import Parser
from ketch.text import counted, visible, well_formed


def main(arguments: list[str]) -> int:
    parser = Parser("ketch import", "Bring over settings, hooks and MCP servers, after a preview.")
    common.with_json(parser)
    parser.add_argument("product", nargs="?", choices=list(PRODUCTS), help="default: all of them")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask first")
    options = parser.parse_args(arguments)
    products = [options.product] if options.product else list(PRODUCTS)
    plan = make_plan(common.paths_of(options), os.environ, products)
    if options.json:
        if options.yes:
            plan.carry_out()
        console.say_json(_as_data(plan, is_applied=options.yes), indent=True)
    elif plan.sources or plan.problems or plan.omissions:
        _converse(plan, options.yes)
    else:
        console.say(f"Found nothing to import, in home or in this project ({', '.join(products)}).")
    return 1 if plan.problems else 0


def _converse(plan: Plan, is_agreed: bool) -> None:
    for line in _preview(plan):
        console.say(visible(line))
    known = _say_problems(plan.problems)
    if not plan.changes:
        console.say("There is nothing to import.")
    elif is_agreed or _asks_and_agrees(plan):
        plan.carry_out()
        _say_problems(plan.problems[known:])
        console.say(f"Made {counted(len(plan.changes), 'change')}.")
    else:
        console.say("Nothing was changed. `ketch import --yes` makes these changes.")


def _say_problems(problems: list[str]) -> int:
    for problem in problems:
        console.note(f"ketch: {problem}")
    return len(problems)


def _asks_and_agrees(plan: Plan) -> bool:
    if not console.is_terminal():
        return False
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    return asyncio.run(questions.confirm(f"Make {counted(len(plan.changes), 'change')}?"))


def _preview(plan: Plan) -> Iterator[str]:
    for source, file in dict.fromkeys((each.source, each.file) for each in plan.changes):
        yield f"{_short(source, plan)} -> {_short(file, plan)}"
        for change in plan.changes:
            if (change.source, change.file) == (source, file):
                yield f"  {change.what}" + (f"  ({change.note})" if change.note else "")
    for restricts, heading in (
        (False, "Not carried over"),
        (True, "RESTRICTIONS not carried over"),
    ):
        omissions = [each for each in plan.omissions if each.is_restriction == restricts]
        for source in dict.fromkeys(each.source for each in omissions):
            yield from ("", f"{heading} from {_short(source, plan)}:")
            yield from (
                f"  {each.what}: {each.why}." for each in omissions if each.source == source
            )
    yield ""
    if plan.already_there:
        yield f"Already in ketch: {counted(plan.already_there, 'item')}."
    if plan.awaiting_trust:
        files = ", ".join(_short(file, plan) for file in plan.awaiting_trust)
        yield f"Whatever needs trust in {files}, old or new, will wait for `ketch trust`."


def _short(path: Path, plan: Plan) -> str:
    project, user = plan.paths.project, absolute("~")
    if path.is_relative_to(project) and not user.is_relative_to(project):
        return str(path.relative_to(project))
    return f"~/{path.relative_to(user)}" if path.is_relative_to(user) else str(path)


def _as_data(plan: Plan, is_applied: bool) -> dict[str, object]:
    changes = [
        _texts(source=each.source, file=each.file, what=each.what, note=each.note)
        for each in plan.changes
    ]
    omitted = [
        {
            **_texts(source=each.source, what=each.what, why=each.why),
            "restriction": each.is_restriction,
        }
        for each in plan.omissions
    ]
    return {
        "applied": is_applied,
        "sources": [well_formed(str(path)) for path in plan.sources],
        "changes": changes,
        "omitted": omitted,
        "already_there": plan.already_there,
        "awaiting_trust": [well_formed(str(path)) for path in plan.awaiting_trust],
        "problems": [well_formed(problem) for problem in plan.problems],
    }


def _texts(**values: object) -> dict[str, str]:
    return {name: well_formed(str(value)) for name, value in values.items()}
