"""Run a check outside any call, so that undo still covers what it changes."""

from collections.abc import Sequence
from pathlib import Path

from ketch.config.settings import Sensor
from ketch.engine import checks
from ketch.engine.checks import Failure
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Invocation, Tool, ToolResult


async def run(
    runtime: Runtime, sensor: Sensor, files: Sequence[Path], is_approved: bool = False
) -> Failure | None:
    failure: Failure | None = None

    async def check(_given: None, _call: Invocation) -> ToolResult:
        nonlocal failure
        failure = await checks.run(runtime, sensor, files, is_approved)
        return ToolResult("")

    tool = Tool(
        name="sensor",
        description=sensor.name,
        parameters=type(None),
        run=check,
        access=lambda _given: Access(sensor.command),
    )
    await runtime.tools.run_checkpointed(tool)
    return failure
