from typing import TYPE_CHECKING

from ketch.engine.features import add_commands
from ketch.engine.runtime import Runtime

if TYPE_CHECKING:
    from ketch.features.mcp.hub import Hub


async def start(runtime: Runtime) -> None:
    if runtime.persona.program is not None:
        return  # it starts its servers itself
    hub: Hub | None = None

    async def follow_definitions() -> None:
        nonlocal hub
        definitions = runtime.settings.mcp_servers | runtime.persona.mcp_servers
        if definitions and hub is None:
            from ketch.features.mcp.hub import Hub

            hub = Hub(runtime)
        if hub is not None:
            await hub.define(definitions)

    async def close() -> None:
        if hub is not None:
            await hub.close()

    runtime.cleanup.push_async_callback(close)
    runtime.seams.persona_watchers.append(follow_definitions)
    runtime.seams.turn_openers.append(follow_definitions)  # the settings may have been reloaded
    add_commands(runtime, "ketch.features.mcp.commands", lambda: hub.servers if hub else {})
    await follow_definitions()
