"""`ketch team`."""

import argparse
import asyncio
import os
import time

from ketch.config.layers import Configuration
from ketch.engine.workspace import Workspace
from ketch.errors import ToolError, UsageError
from ketch.features.teams import overview
from ketch.features.teams.archive import Archive, Message, TeamReport
from ketch.features.teams.books import addresses
from ketch.features.teams.git import preview
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser
from ketch.store.ledger import Ledger
from ketch.text import columns, one_line

_PARTS = ("members", "tasks", "messages")


def main(arguments: list[str]) -> int:
    parser = Parser("ketch team", "Look after this project's teams.")
    actions = parser.add_subparsers(dest="action", metavar="ACTION")

    def action(name: str, summary: str, of: str | None = None) -> Parser:
        added = common.with_json(actions.add_parser(name, help=summary, description=summary))
        if of:
            added.add_argument("name", nargs="?", metavar="TEAM", help=of)
        return added

    action("list", "list the teams")
    show = action("show", "show a team's members, tasks and messages", "default: the latest")
    show.add_argument("part", nargs="?", choices=_PARTS, help="only this")
    tail = action("tail", "follow a team's mail while it runs", "default: the latest")
    tail.add_argument("-n", type=int, default=20, metavar="N", help="start N messages back")
    action("diff", "show what merging an agent's work would bring").add_argument("name")
    action("clean", "delete teams, and merged worktrees", "default: all that are finished")
    is_bare = not arguments or (
        arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")
    )
    options = parser.parse_args(["list", *arguments] if is_bare else arguments)
    asyncio.run(_run(options, common.configuration(options)))
    return 0


async def _run(options: argparse.Namespace, config: Configuration) -> None:
    async with Ledger.open_existing(config.paths.ledger) as ledger:
        archive, workspace = Archive(ledger.database, config), Workspace(config, os.environ)
        match options.action:
            case "list":
                _list(
                    [await archive.report(*each, False) for each in await archive.teams()], options
                )
            case "show":
                await _show(archive, options)
            case "tail":
                async for message in archive.follow(*await archive.named(options.name), options.n):
                    console.say_json(message) if options.json else console.say(_line(message))
            case "diff":
                diff = await _diff(archive, workspace, config, options.name)
                console.say_json({"diff": diff}) if options.json else console.say(diff, end="")
            case "clean":
                done = [line async for line in archive.clean(workspace, options.name)]
                text = "\n".join(done) or "There is nothing to clean."
                console.say_json(done, indent=True) if options.json else console.say(text)


def _list(reports: list[TeamReport], options: argparse.Namespace) -> None:
    if options.json:
        console.say_json(reports, indent=True)
        return
    rows = [["Team", "Id", "Session", "State", "Members", "Tasks done"]]
    for each in reports:
        done = sum(task.status == "completed" for task in each.tasks)
        state = "running" if each.is_running else "stopped"
        figures = [str(len(each.members)), f"{done}/{len(each.tasks)}"]
        rows.append([each.name, each.id[:8], each.session_id[:8], state, *figures])
    console.say(columns(rows, left=4) if reports else "This project has no team.")


async def _show(archive: Archive, options: argparse.Namespace) -> None:
    if options.name in _PARTS and options.part is None:
        options.name, options.part = None, options.name
    report = await archive.report(*await archive.named(options.name), with_messages=True)
    if options.json:
        console.say_json(getattr(report, options.part) if options.part else report, indent=True)
        return
    parts = {
        "members": overview.agent_table(report.members),
        "tasks": "\n".join(map(str, report.tasks)) or "No tasks.",
        "messages": "\n".join(map(_line, report.messages or [])) or "No messages.",
    }
    console.say(parts[options.part] if options.part else "\n\n".join(parts.values()))


async def _diff(archive: Archive, workspace: Workspace, config: Configuration, name: str) -> str:
    with_worktrees = [agent for agent in await archive.agents() if agent.worktree]
    try:
        agent = addresses.among(with_worktrees, name)
    except ToolError as error:
        raise UsageError(f"{error} Only those with a worktree count.") from error
    return await preview.unmerged_diff(workspace, config.paths, agent)


def _line(message: Message) -> str:
    when = time.strftime("%H:%M:%S", time.localtime(message.time))
    kind = "" if message.kind == "message" else f" ({message.kind})"
    return f"{when} {message.sender} > {message.to}{kind}: {one_line(message.text, 160)}"
