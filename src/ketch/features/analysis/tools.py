"""The Analyze tool."""

from typing import Any

from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Invocation, Tool, ToolResult, prose
from ketch.errors import KetchError, StorageError
from ketch.features.analysis import report, running
from ketch.features.analysis.request import AnalyzeParameters

_PARTS_LISTED = 50


def tools(runtime: Runtime) -> list[Tool[Any]]:
    def access(given: AnalyzeParameters) -> Access:
        paths = [runtime.workspace.resolve(path) for path in given.paths]
        return Access(", ".join(map(runtime.workspace.shown, paths)), reads=paths)

    async def run(given: AnalyzeParameters, call: Invocation) -> ToolResult:
        try:
            result = await running.analyze(runtime, given, call.access.reads)
        except StorageError:
            raise
        except KetchError as error:  # the turn can go on without the analysis
            return ToolResult(str(error), is_error=True)
        return ToolResult(report.as_markdown(result, _PARTS_LISTED))

    tool = Tool(
        name="Analyze",
        description=prose(__file__, "analyze.md"),
        parameters=AnalyzeParameters,
        run=run,
        access=access,
        read_only=True,
    )
    return [tool]
