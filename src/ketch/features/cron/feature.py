import asyncio
from collections.abc import Callable
from importlib import import_module

from ketch.engine.events import Notice
from ketch.engine.features import add_commands, promise_tools
from ketch.engine.runtime import Runtime

# Until then the session has the process to itself, for its first screen or request.
SETTLING_SECONDS = 2.0
_PACKAGE = "ketch.features.cron"
_TOOLS = ("CronCreate", "CronList", "CronDelete")


async def start(runtime: Runtime) -> None:
    if runtime.launch.worker is not None:
        return
    promise_tools(runtime, f"{_PACKAGE}.tools", dict.fromkeys(_TOOLS, ""))
    add_commands(runtime, f"{_PACKAGE}.commands")
    if runtime.launch.is_interactive:
        host_jobs(runtime, runtime.bus.emit)


def host_jobs(runtime: Runtime, tell: Callable[[Notice], None]) -> None:
    """Start due jobs for as long as the session is open."""
    if runtime.config.bare or not runtime.settings.session_persist:
        return
    closing: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def serve() -> None:
        await asyncio.wait([closing], timeout=SETTLING_SECONDS)
        if not closing.done():
            hosting = await asyncio.to_thread(import_module, f"{_PACKAGE}.hosting")
            await hosting.serve(runtime, tell, closing)

    async def stop() -> None:
        closing.set_result(None)
        await asyncio.wait([serving])

    serving = asyncio.create_task(serve())
    runtime.cleanup.push_async_callback(stop)
