"""`/plugins`."""

import asyncio

from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.features.plugins.discovery import Plugin
from ketch.features.plugins.shelf import Shelf
from ketch.text import columns


def commands(runtime: Runtime, shelf: Shelf) -> list[SlashCommand]:
    async def run(_argument: str) -> Output:
        await shelf.refresh()
        rows = await asyncio.gather(*(_row(runtime, shelf, each) for each in shelf.found))
        rows += _package_rows(shelf)
        if not rows:
            folder = runtime.config.paths.home / "plugins"
            return Output(f"No plugins. Put an executable in {folder}, or in .ketch/plugins.")
        return Output(columns(rows, left=4))

    return [SlashCommand(CommandInfo("plugins", "List the plugins", is_panel=True), run)]


async def _row(runtime: Runtime, shelf: Shelf, plugin: Plugin) -> list[str]:
    state, detail = await _state(runtime, shelf, plugin)
    return [plugin.name, state, runtime.workspace.shown(plugin.file), detail]


async def _state(runtime: Runtime, shelf: Shelf, plugin: Plugin) -> tuple[str, str]:
    from ketch.features.plugins import offering, running

    if plugin.problem:
        return "broken", plugin.problem
    if not shelf.is_agreed(plugin):
        return "not trusted", "run `ketch trust`, and start ketch again"
    if (owner := shelf.active[plugin.name]) != plugin:
        return "shadowed", f"by {runtime.workspace.shown(owner.file)}"
    try:
        about = await shelf.offering.about(plugin)
    except running.CannotRunError as error:
        return "broken", error.problem
    return "ready", about.complaint or offering.summary_of(about)


def _package_rows(shelf: Shelf) -> list[list[str]]:
    rows = []
    for package in shelf.packages:
        additions = package.additions
        added = [*additions.tools, *(f"/{each.info.name}" for each in additions.commands)]
        if additions.instructions:
            added.append("instructions")
        if additions.guards:
            added.append("checks calls")
        state = "broken" if package.problem else "ready"
        name, target = package.entry_point.name, package.entry_point.target
        rows.append([name, state, target, package.problem or ", ".join(added)])
    return rows
