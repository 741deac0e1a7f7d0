from ketch.engine.features import add_commands
from ketch.engine.runtime import Runtime
from ketch.features.plugins import discovery
from ketch.features.plugins.shelf import Shelf


async def start(runtime: Runtime) -> None:
    shelf = Shelf(runtime)
    await shelf.refresh()
    runtime.seams.persona_watchers.append(shelf.refresh)
    runtime.commands.live_sources.append(shelf.commands)
    runtime.commands.awaiters.append(lambda _name: shelf.refresh())
    add_commands(runtime, "ketch.features.plugins.commands", shelf)
    if not runtime.config.bare and (entry_points := discovery.entry_points()):
        from ketch.features.plugins import packages

        shelf.packages = [await packages.start(runtime, each) for each in entry_points]
