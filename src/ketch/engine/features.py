"""Start features in dependency order. They stop in reverse, through the runtime's cleanup."""

import asyncio
from collections.abc import Sequence
from importlib import import_module

import msgspec

from ketch.engine.registry import Promise
from ketch.engine.runtime import Runtime


class Feature(msgspec.Struct, frozen=True):
    """A declaration. Its modules are imported when they are first needed."""

    name: str
    # Has `async def start(runtime)`.
    module: str | None = None
    requires: tuple[str, ...] = ()
    # Has `def commands(runtime)`, which returns its slash commands.
    commands: str | None = None
    # Has `def tools(runtime)`, which returns the tools that `tool_hints` names.
    tools: str | None = None
    tool_hints: dict[str, str] = {}


def in_start_order(features: Sequence[Feature]) -> list[Feature]:
    """The listed order, except that each comes after what it requires."""
    ordered: list[Feature] = []
    waiting = list(features)
    while waiting:
        started = {feature.name for feature in ordered}
        ready = next((each for each in waiting if started.issuperset(each.requires)), None)
        if ready is None:
            needs = "; ".join(f"{each.name} needs {', '.join(each.requires)}" for each in waiting)
            raise ValueError(f"Features have a missing or circular requirement: {needs}")
        ordered.append(ready)
        waiting.remove(ready)
    return ordered


async def start_all(features: Sequence[Feature], runtime: Runtime) -> None:
    for feature in in_start_order(features):
        if feature.module is not None:
            await import_module(feature.module).start(runtime)
        if feature.commands is not None:
            add_commands(runtime, feature.commands)
        if feature.tools is not None:
            promise_tools(runtime, feature.tools, feature.tool_hints)


def add_commands(runtime: Runtime, module: str, *more: object) -> None:
    runtime.commands.sources.append(lambda: import_module(module).commands(runtime, *more))


def promise_tools(runtime: Runtime, module: str, hints: dict[str, str], *more: object) -> None:
    registry = runtime.tools.registry

    async def load() -> None:
        if not hints.keys() <= registry.by_name.keys():
            loaded = await asyncio.to_thread(import_module, module)
            if not hints.keys() <= registry.by_name.keys():  # another call may have come first
                for tool in loaded.tools(runtime, *more):
                    registry.by_name.setdefault(tool.name, tool)

    registry.promised |= {name: Promise(load, hint) for name, hint in hints.items()}
