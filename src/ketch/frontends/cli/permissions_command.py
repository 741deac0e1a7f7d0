"""`ketch permissions`."""

import argparse
import os
import re

from ketch.config import rules
from ketch.config.layers import Configuration
from ketch.engine.tools import Access
from ketch.engine.workspace import Workspace
from ketch.errors import UsageError
from ketch.features.safety.judge import judge
from ketch.features.safety.standing import Standing
from ketch.features.safety.verdict import Subject
from ketch.frontends.cli import common, console, parser
from ketch.frontends.cli.parser import Parser
from ketch.text import well_formed

_INTERNAL = (
    *("Gateway", "TaskOutput", "TaskStop", "Context", "Skill", "Memory", "Recall"),
    *("AskUser", "EnterPlanMode", "ExitPlanMode", "Agent", "SendMessage"),
    *("advisor", "Harness", "CronList"),
    *("TaskCreate", "TaskList", "TaskGet", "TaskUpdate"),
    *("TeamCreate", "InstantiateTeam", "SpawnTeammate", "TeamDelete"),
)


def main(arguments: list[str]) -> int:
    top = Parser("ketch permissions", "See which calls run, ask, or are refused. Nothing is run.")
    actions = top.add_subparsers(required=True, metavar="ACTION")
    listing = actions.add_parser("list", help="the rules in force, in the order they are tried")
    explain = actions.add_parser("explain", help="the verdict on a call, and why")
    explain.add_argument("tool")
    explain.add_argument("subject", nargs="?", default="", help="a command or a path")
    for action, run in ((listing, _list), (explain, _explain)):
        common.with_json(action).set_defaults(run=run)
        action.add_permissions()
    options = top.parse_args(arguments)
    flags = parser.permission_settings(options)
    options.run(options, common.configuration(options, flags))
    return 0


def _list(options: argparse.Namespace, config: Configuration) -> None:
    found = [rule for layer in rules.by_layer(config) for rule in layer]
    if options.json:
        console.say_json({"mode": config.settings.permission_mode, "rules": found}, indent=True)
        return
    console.say(f"mode  {config.settings.permission_mode}")
    for rule in found:
        console.say(f"{rule.behavior:<6}{rule}")
    if not found:
        console.say("There are no rules.")


def _explain(options: argparse.Namespace, config: Configuration) -> None:
    workspace = Workspace(config, os.environ)
    subject = _subject(rules.tool_name(options.tool), options.subject, workspace)
    verdict = judge(Standing.of(config, workspace), subject)
    findings = list(dict.fromkeys((f.behavior, well_formed(f.reason)) for f in verdict.findings))
    risk = verdict.risk_name
    if options.json:
        report = {
            "behavior": verdict.behavior,
            "reason": well_formed(verdict.reason),
            "risk": risk,
            "sandboxed": verdict.is_confined,
            "findings": [{"behavior": each, "reason": reason} for each, reason in findings],
        }
        console.say_json(report, indent=True)
        return
    details = [f"mode {config.settings.permission_mode}", *([f"class {risk}"] if risk else [])]
    details += ["in the sandbox"] if verdict.is_confined else []
    console.say(f"{verdict.behavior} ({', '.join(details)})")
    for behavior, reason in findings:
        console.say(f"  {behavior:<6}{reason}")


def _subject(tool: str, text: str, workspace: Workspace) -> Subject:
    if not text.strip() and tool in ("Bash", "Read", *rules.WRITERS):
        example = '"git status"' if tool == "Bash" else "src/app.py"
        raise UsageError(f"Say what to judge, as in `ketch permissions explain {tool} {example}`.")
    if not re.fullmatch(r"[\w-]+", tool):
        raise UsageError(
            'Name the tool first, as in `ketch permissions explain Bash "git status"`.'
        )
    if tool in ("WebFetch", "WebSearch", "Screenshot"):
        aliases = [f"domain:{host}" for host in re.findall(r"^\w+://([\w.-]+)", text.lower())]
        return Subject(tool, Access(text, is_outward=True, aliases=aliases), read_only=True)
    if tool in ("EnterWorktree", "ExitWorktree"):
        return Subject(tool, Access(text, is_like_an_edit=True))
    if tool in ("Bash", "Terminal"):
        return Subject(tool, Access(text, command=text, workdir=workspace.cwd))
    if tool in rules.READERS:
        return Subject(tool, Access(text, reads=[workspace.resolve(text)]), read_only=True)
    if tool in rules.WRITERS:
        return Subject(tool, Access(text, writes=[workspace.resolve(text)]))
    return Subject(tool, Access(text), internal=tool in _INTERNAL)
