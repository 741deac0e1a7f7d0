"""The session's plugins: which there are, and which of them owns each name."""

import asyncio
import os
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

from ketch.config import project_parts
from ketch.engine.registry import Promise
from ketch.engine.runtime import Runtime
from ketch.engine.slash import SlashCommand
from ketch.features.plugins import discovery
from ketch.features.plugins.discovery import Folder, Plugin

if TYPE_CHECKING:
    from ketch.features.plugins.offering import Offering
    from ketch.features.plugins.packages import Package


class Shelf:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        # The nearest first, usable or not.
        self.found: list[Plugin] = []
        self.active: dict[str, Plugin] = {}
        self.packages: list[Package] = []
        self.warn_once = cache(runtime.warn)

    @cached_property
    def offering(self) -> "Offering":
        from ketch.features.plugins.offering import Offering

        return Offering(self._runtime, self.warn_once)

    async def refresh(self) -> None:
        found: list[Plugin] = []
        for folder in self._folders():
            if not os.path.isdir(folder.path):  # noqa: ASYNC240, PTH112
                continue
            try:
                found += await asyncio.to_thread(discovery.plugins_in, folder)
            except OSError as error:
                self.warn_once(f"The plugins in {folder.path} are skipped: {error.strerror}.")
        self.found = found
        active: dict[str, Plugin] = {}
        for plugin in filter(self.is_agreed, found):
            if plugin.problem:
                self.warn_once(f"The plugin {plugin.file} is skipped: {plugin.problem}.")
            else:
                active.setdefault(plugin.name, plugin)
        self._promise(active)

    async def commands(self) -> list[SlashCommand]:
        return await self.offering.commands(list(self.active.values())) if self.active else []

    def is_agreed(self, plugin: Plugin) -> bool:
        """By its name. Its content is checked before each run."""
        config = self._runtime.config
        agreed = config.agreed.get(project_parts.PLUGINS, {})
        return not plugin.needs_trust or project_parts.name_of(plugin.file, config.paths) in agreed

    def _folders(self) -> list[Folder]:
        config, persona = self._runtime.config, self._runtime.persona
        folders = []
        if persona.folder is not None:
            folders.append(Folder(persona.folder / "plugins", persona.is_of_project))
        own = config.paths.project_config / "plugins"
        # Run from the user's own folder, `.ketch` is home and no project's.
        if os.path.isdir(own) and own.parent.resolve() != config.paths.home:  # noqa: PTH112
            folders.append(Folder(own, needs_trust=True))
        if not config.bare:
            folders.append(Folder(config.paths.home / "plugins", needs_trust=False))
        return folders

    def _promise(self, active: dict[str, Plugin]) -> None:
        registry = self._runtime.tools.registry
        for name, plugin in self.active.items():
            if active.get(name) != plugin:
                registry.promised.pop(plugin.tool_name, None)
                registry.by_name.pop(plugin.tool_name, None)
        self.active = active
        for plugin in active.values():
            registry.promised[plugin.tool_name] = Promise(partial(self.load, plugin))

    async def load(self, plugin: Plugin) -> None:
        tool = await self.offering.tool(plugin)
        if self.active.get(plugin.name) == plugin:  # the lead agent may have changed meanwhile
            self._runtime.tools.registry.by_name[tool.name] = tool
