"""CronCreate, CronList and CronDelete. They see only the jobs of the session's project."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from msgspec import Meta

from ketch.config.settings import PermissionMode
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult, prose
from ketch.errors import ToolError, UsageError
from ketch.features.cron import drafting, wording
from ketch.features.cron.records import Job
from ketch.features.cron.timetable import Timetable
from ketch.text import one_line


class CreateParameters(Parameters, frozen=True):
    schedule: str
    prompt: str
    permission_mode: PermissionMode = "default"
    budget: Annotated[float, Meta(gt=0, le=1e6)] | None = None


class ListParameters(Parameters, frozen=True):
    pass


class DeleteParameters(Parameters, frozen=True):
    id: str


def tools(runtime: Runtime) -> list[Tool[Any]]:
    cron = _Cron(runtime)
    return [
        Tool(
            name="CronCreate",
            description=prose(__file__, "create.md"),
            parameters=CreateParameters,
            run=cron.create,
            access=cron.access_of_creation,
        ),
        Tool(
            name="CronList",
            description="List this project's scheduled jobs, each with its next and last run.",
            parameters=ListParameters,
            run=cron.list_all,
            access=lambda _given: Access(""),
            read_only=True,
            internal=True,
        ),
        Tool(
            name="CronDelete",
            description="Remove a scheduled job by its id, and stop it if it is running.",
            parameters=DeleteParameters,
            run=cron.delete,
            access=lambda given: Access(one_line(given.id, 40)),
        ),
    ]


class _Cron:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._project = runtime.config.paths.project

    def access_of_creation(self, given: CreateParameters) -> Access:
        job = self._draft(given)
        return Access(f"{wording.timing(job)}, from {wording.when(job.due)}, {wording.terms(job)}")

    async def create(self, given: CreateParameters, _call: Invocation) -> ToolResult:
        job = self._draft(given)
        with _as_tool_errors():
            await (await self._timetable()).add(job)
        return ToolResult(f"{wording.added(job)} {wording.WHO_RUNS_IT}")

    async def list_all(self, _given: ListParameters, _call: Invocation) -> ToolResult:
        listed = await (await self._timetable()).listing(self._project)
        return ToolResult(wording.listing(listed, time.time()) or "This project has no jobs.")

    async def delete(self, given: DeleteParameters, _call: Invocation) -> ToolResult:
        timetable = await self._timetable()
        with _as_tool_errors():
            job = await timetable.find(given.id, self._project)
        await timetable.remove(job)
        return ToolResult(f"Removed job {job.id}: {one_line(job.prompt, 80)}")

    def _draft(self, given: CreateParameters) -> Job:
        """It takes the session's model, and none of the rights that its flags gave."""
        runtime = self._runtime
        with _as_tool_errors():
            return drafting.draft(
                runtime.config,
                given.schedule,
                given.prompt,
                time.time(),
                mode=given.permission_mode,
                budget=given.budget,
                settings={"model": runtime.endpoint.name},
            )

    async def _timetable(self) -> Timetable:
        return await Timetable.open(self._runtime.database, self._runtime.config.paths)


@contextmanager
def _as_tool_errors() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise ToolError(str(error)) from error
