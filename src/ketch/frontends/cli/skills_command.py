"""`ketch skills`."""

import argparse
import os

from ketch.config.paths import make_private_folder
from ketch.engine.runtime import Persona
from ketch.errors import UsageError
from ketch.features.guides import installing, reports, skills
from ketch.features.guides.reading import Found
from ketch.features.guides.skills import Skill
from ketch.frontends.cli import agents_command, common, console
from ketch.frontends.cli.parser import Parser
from ketch.llm.routing import Router
from ketch.text import did_you_mean, well_formed

_MORE = "ketch skills add SOURCE [NAME ...] installs skills from a git URL or a folder."


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["add"]:
        return _add(arguments[1:])
    parser = common.with_json(Parser("ketch skills", "List skills and command templates.", _MORE))
    options = parser.parse_args(arguments[1:] if arguments[:1] == ["list"] else arguments)
    reader = agents_command.reader(options)
    found = skills.find(reader, Persona(), with_built_in=True)
    agents_command.show(reports.of_skills(found, skills.templates(reader)), options)
    return 0


def _add(arguments: list[str]) -> int:
    parser = common.with_json(Parser("ketch skills add", "Install skills. None of them is run."))
    parser.add_argument("source", help="a git URL or a folder, with one skill or many")
    parser.add_argument("name", nargs="*", help="default: all that it has")
    parser.add_argument("--list", action="store_true", help="only show what it has")
    parser.add_argument("--project", action="store_true", help="into this project, not home")
    parser.add_argument("--force", action="store_true", help="replace skills of the same name")
    options = parser.parse_intermixed_args(arguments)
    config = common.quiet_configuration(options)
    paths, environ = config.paths, Router.of(config).providers.environment_without_keys()
    with installing.opened(options.source, environ) as library:
        found = installing.offered_in(library)
        if options.list:
            agents_command.show(reports.of_skills(found, Found()), options)
            return 0
        chosen = _chosen(found, options)
        if not options.project:
            make_private_folder(paths.home)
        outcome: dict[str, list[str]] = {"installed": [], "kept": []}
        for skill in chosen:
            target = (
                (paths.project_config if options.project else paths.home) / "skills" / skill.name
            )
            is_kept = os.path.lexists(target) and not options.force
            if not is_kept:
                installing.install(skill, library, target)
            outcome["kept" if is_kept else "installed"].append(well_formed(str(target)))
    _show(outcome, options)
    return 0


def _chosen(found: Found[Skill], options: argparse.Namespace) -> list[Skill]:
    names = [name.lower() for name in options.name]
    for name in names:
        if name not in found.usable:
            missing = f"There is no skill {name} in it.{did_you_mean(name, found.usable)}"
            raise UsageError(found.broken.get(name, missing))
    for problem in [] if names else found.broken.values():
        console.note(f"ketch: {problem}")
    if not found.usable:
        raise UsageError("It holds no skill that can be used. A skill is a folder with SKILL.md.")
    return [found.usable[name] for name in names or found.usable]


def _show(outcome: dict[str, list[str]], options: argparse.Namespace) -> None:
    if options.json:
        console.say_json(outcome)
        return
    for verb, folders in outcome.items():
        for folder in folders:
            console.say(f"{verb:<10}{folder}")
    if outcome["kept"]:
        console.note("ketch: --force replaces those that were kept.")
