"""An executable plugin as a tool and as a slash command."""

import asyncio
from collections.abc import Callable
from typing import Any

from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.engine.tools import Invocation, Tool, ToolResult
from ketch.errors import KetchError
from ketch.features.plugins import calling, describing
from ketch.features.plugins.describing import About
from ketch.features.plugins.discovery import Plugin
from ketch.features.plugins.running import CannotRunError
from ketch.text import one_line

_MAX_ASKED_AT_ONCE = 8
_DEFAULT_SCHEMA = {
    "type": "object",
    "properties": {
        "args": {"type": "string", "description": "Command-line arguments, quoted as in a shell"}
    },
}


class Offering:
    def __init__(self, runtime: Runtime, warn_once: Callable[[str], None]) -> None:
        self._runtime = runtime
        self._warn_once = warn_once
        self._known: dict[Plugin, About] = {}
        # Too many at once would starve each other of their short time.
        self._slots = asyncio.Semaphore(_MAX_ASKED_AT_ONCE)

    async def about(self, plugin: Plugin) -> About:
        """Raises CannotRunError for a plugin that is broken."""
        about = self._known.get(plugin)
        if about is None or about.stamp != describing.stamp_of(plugin):
            async with self._slots:
                about = self._known[plugin] = await describing.ask(self._runtime, plugin)
        return about

    async def tool(self, plugin: Plugin) -> Tool[Any]:
        async def run(given: dict[str, Any], _call: Invocation) -> ToolResult:
            done = await calling.run(self._runtime, plugin, given)
            return await calling.as_result(self._runtime, plugin, given, done)

        try:
            about = await self.about(plugin)
        except CannotRunError as error:
            self._warn_once(str(error))
            about = About(description=str(error))
        if about.complaint:
            self._warn_once(f"The plugin {plugin.file} {about.complaint}.")
        description = about.description or f"Run the user's program {plugin.name}."
        return Tool(
            name=plugin.tool_name,
            description=f"{description}\n{about.instructions}".strip(),
            parameters=dict[str, Any],
            schema=about.schema or _DEFAULT_SCHEMA,
            run=run,
            access=calling.access_of,
        )

    async def commands(self, plugins: list[Plugin]) -> list[SlashCommand]:
        """Listing commands runs no plugin, so a summary is one that is known already."""
        return await asyncio.to_thread(lambda: [self._command(plugin) for plugin in plugins])

    def _command(self, plugin: Plugin) -> SlashCommand:
        async def run(argument: str) -> Output:
            done = await calling.run(self._runtime, plugin, {"args": argument})
            if done.exit_code != 0:
                raise KetchError(f"{calling.printed(done)}\n{calling.ending(plugin, done)}".strip())
            return Output(calling.printed(done))

        about = self._known.get(plugin) or describing.cached(self._runtime, plugin) or About()
        summary = summary_of(about) or f"Run the plugin {plugin.name}"
        return SlashCommand(CommandInfo(plugin.name, summary, "[ARGUMENTS]"), run)


def summary_of(about: About) -> str:
    return one_line(about.description.partition("\n")[0], 80)
