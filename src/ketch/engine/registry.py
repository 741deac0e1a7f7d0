"""The tools of a session: those that are loaded, those that are promised, and the limits."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from ketch.config.rules import Rule
from ketch.engine.tools import Tool
from ketch.errors import UsageError
from ketch.llm.messages import ToolSpec

AGENT_LIMIT = "agent"


class Promise(msgspec.Struct, frozen=True):
    """Tools that are known by name alone, so that they cost nothing until they are needed."""

    # Adds them. It is awaited at every need, and must be quick once it has done so.
    load: Callable[[], Awaitable[None]]
    # A word or two for the model, where the name says too little.
    hint: str = ""
    # Takes the place of `load` in a search, and gets its words. It may give up sooner.
    load_for_search: Callable[[str], Awaitable[None]] | None = None


class Limit(msgspec.Struct, frozen=True):
    """Narrows what may be called. It never allows anything."""

    # Who sets it, as in "the skill deploy".
    source: str
    # None leaves every tool that is not refused. Internal tools need not be among them.
    only: list[Rule] | None = None
    refused: list[Rule] = []
    # These are asked about in every mode but bypassPermissions, whatever a rule allows.
    asked: list[Rule] = []

    def may_use(self, name: str, is_internal: bool = False) -> bool:
        """Whether any call to the tool could pass."""
        if any(rule.is_general and rule.names(name) for rule in self.refused):
            return False
        return is_internal or self.only is None or any(rule.names(name) for rule in self.only)

    def may_use_some(self, prefix: str) -> bool:
        named = any(rule.tool.startswith(prefix) for rule in self.only or [])
        return named or self.may_use(f"{prefix}any")


class ToolRegistry:
    def __init__(self) -> None:
        self.by_name: dict[str, Tool[Any]] = {}
        # By a tool's name, or by the start of several names and a `*`.
        self.promised: dict[str, Promise] = {}
        self.limits: dict[str, Limit] = {}

    def add(self, tool: Tool[Any]) -> None:
        if tool.name in self.by_name:
            raise UsageError(f"There is already a tool named {tool.name}.")
        self.by_name[tool.name] = tool

    def family_of(self, name: str) -> str | None:
        """The promise with a `*` that covers a name."""
        families = (key for key in self.promised if key.endswith("*"))
        return max((key for key in families if name.startswith(key[:-1])), key=len, default=None)

    async def load(self, name: str) -> None:
        promise = self.promised.get(name) or self.promised.get(self.family_of(name) or "")
        if promise is not None and name not in self.by_name:
            await promise.load()

    async def load_all(self) -> None:
        await asyncio.gather(*(promise.load() for promise in self.usable_promises().values()))

    async def load_for_search(self, query: str) -> None:
        loading = (
            promise.load_for_search(query) if promise.load_for_search else promise.load()
            for promise in self.usable_promises().values()
        )
        await asyncio.gather(*loading)

    def specs(self, lean: bool) -> list[ToolSpec]:
        listed = [tool for tool in self._usable() if tool.listed]
        return [tool.spec(lean) for tool in listed if tool.lean_description or not lean]

    def unlisted(self) -> list[Tool[Any]]:
        return [tool for tool in self._usable() if tool.advertised and not tool.listed]

    def usable_promises(self) -> dict[str, Promise]:
        limit = self._lasting_limit
        return {
            name: promise
            for name, promise in self.promised.items()
            if (limit.may_use_some(name[:-1]) if name.endswith("*") else limit.may_use(name))
        }

    @property
    def _lasting_limit(self) -> Limit:
        """Only the agent's limit hides tools. A skill's is too brief to change the prefix for."""
        return self.limits.get(AGENT_LIMIT) or Limit("")

    def _usable(self) -> list[Tool[Any]]:
        limit = self._lasting_limit
        return [tool for tool in self.by_name.values() if limit.may_use(tool.name, tool.internal)]
