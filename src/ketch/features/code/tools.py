"""The Code tool."""

import asyncio
from typing import Any

from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Invocation, Tool, ToolResult, prose
from ketch.errors import StorageError, ToolError
from ketch.features.code.project import Project
from ketch.features.code.questions import Question


def tools(runtime: Runtime) -> list[Tool[Any]]:
    workspace = runtime.workspace

    def access(question: Question) -> Access:
        summary = " ".join(part for part in (question.op, question.name, question.path) if part)
        # Whatever the path, callers and callees come from the whole project.
        narrowed = [workspace.resolve(question.path)] if question.path else []
        return Access(summary, reads=[*narrowed, workspace.root])

    async def run(question: Question, _call: Invocation) -> ToolResult:
        project = Project(workspace, runtime.config.paths.cache)
        try:
            return ToolResult(await asyncio.to_thread(_answer, project, question, runtime))
        except StorageError as error:
            raise ToolError(str(error)) from error
        finally:
            project.stop.set()  # if the call was cancelled, this ends the thread and its workers

    tool = Tool(
        name="Code",
        description=prose(__file__, "code.md"),
        parameters=Question,
        run=run,
        access=access,
        read_only=True,
    )
    return [tool]


def _answer(project: Project, question: Question, runtime: Runtime) -> str:
    from ketch.features.code.asking import ask
    from ketch.features.code.rendering import render

    return render(ask(project, question, runtime.secrets), "offset=")
