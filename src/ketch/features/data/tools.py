"""The Data tool."""

import asyncio
import threading
from pathlib import Path
from typing import Any

from ketch.engine.runtime import Runtime
from ketch.engine.tools import COMMAND_CAP_BYTES, Access, Invocation, Tool, ToolResult, prose
from ketch.features.data.request import DataParameters


def tools(runtime: Runtime) -> list[Tool[Any]]:
    def access(given: DataParameters) -> Access:
        path = runtime.workspace.resolve(given.path)
        return Access(runtime.workspace.shown(path), reads=[path])

    def answer(given: DataParameters, path: Path, stop: threading.Event) -> str:
        from ketch.features.data import answering

        room = runtime.tools.cap(COMMAND_CAP_BYTES)
        return answering.answer(given, path, runtime.secrets, room, stop)

    async def run(given: DataParameters, call: Invocation) -> ToolResult:
        stop = threading.Event()
        try:
            return ToolResult(await asyncio.to_thread(answer, given, call.access.reads[0], stop))
        finally:
            stop.set()  # ends the scan when the call is cancelled

    tool = Tool(
        name="Data",
        description=prose(__file__, "data.md"),
        parameters=DataParameters,
        run=run,
        access=access,
        read_only=True,
    )
    return [tool]
