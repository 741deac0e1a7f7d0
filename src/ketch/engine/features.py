"""Start features in dependency order. They stop in reverse, through the runtime's cleanup."""

from collections.abc import Sequence
from importlib import import_module

import msgspec

from ketch.engine.runtime import Runtime


class Feature(msgspec.Struct, frozen=True):
    """A declaration. Its modules are imported when they are first needed."""

    name: str
    # Has `async def start(runtime)`.
    module: str | None = None
    requires: tuple[str, ...] = ()
    # Has `def commands(runtime)`, which returns its slash commands.
    commands: str | None = None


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


def add_commands(runtime: Runtime, module: str, *more: object) -> None:
    runtime.commands.sources.append(lambda: import_module(module).commands(runtime, *more))
