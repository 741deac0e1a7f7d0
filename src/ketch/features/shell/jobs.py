"""Background jobs, and the tools that read and stop them."""

import asyncio
from typing import Annotated

import msgspec

from ketch.engine.runtime import Runtime
from ketch.engine.status import Status
from ketch.engine.tools import (
    COMMAND_CAP_BYTES,
    Access,
    Invocation,
    Parameters,
    RawOutput,
    Tool,
    ToolResult,
)
from ketch.errors import ToolError
from ketch.features.shell.process import ShellProcess
from ketch.text import one_line

MAX_RUNNING_JOBS = 64
_NOTE_BYTES = 1500
_COUNT_KEY = "shell.jobs"
# Room under a result's cap for the status line.
STATUS_BYTES = 200


class Job(msgspec.Struct):
    id: str
    command: str
    process: ShellProcess
    # What `cmd &` left behind. The shell's exit code says nothing about it.
    is_leftover: bool
    # Bytes of output that the model has had.
    seen: int = 0
    # The model hears of the end from a tool's result, so no note is due.
    watchers: int = 0
    was_stopped: bool = False

    def status(self) -> str:
        if self.was_stopped:
            return "was stopped"
        if not self.process.ended.done():
            return "is running"
        if self.is_leftover:
            return "ended"
        return f"ended with exit code {self.process.exit_code}"

    async def new_output(self, cap_bytes: int) -> tuple[str, RawOutput | None]:
        self.process.capture.settle()
        since, self.seen = self.seen, self.process.capture.size
        has_verdict = self.process.ended.done() and not (self.is_leftover or self.was_stopped)
        exit_code = self.process.exit_code if has_verdict else None
        return await self.process.capture.output(self.command, exit_code, cap_bytes, since)


class StopParameters(Parameters, frozen=True):
    task_id: str


class OutputParameters(Parameters, frozen=True):
    task_id: str
    block: bool = True
    timeout: Annotated[int, msgspec.Meta(ge=0, le=86_400_000)] = 120_000


class Jobs:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._jobs: dict[str, Job] = {}
        self._reporters: list[asyncio.Task[None]] = []
        # Ids go on across a resume, so that an old one never names a new job.
        self._count = runtime.conversation.recall(_COUNT_KEY, int) or 0

    def all(self) -> list[Job]:
        return list(self._jobs.values())

    async def add_to_status(self, status: Status) -> None:
        status.running_jobs += len(self._running())

    def require_room(self) -> None:
        if len(self._running()) >= MAX_RUNNING_JOBS:
            raise ToolError(f"{MAX_RUNNING_JOBS} jobs are running. Stop one with TaskStop first.")

    async def adopt(self, command: str, process: ShellProcess, is_leftover: bool = False) -> Job:
        self._count += 1
        process.capture.settle()
        seen = process.capture.size if is_leftover else 0
        job = Job(f"job{self._count}", command, process, is_leftover, seen)
        self._jobs[job.id] = job
        self._reporters.append(asyncio.create_task(self._report_end(job)))
        await self._runtime.conversation.remember(_COUNT_KEY, self._count)
        return job

    async def stop_all(self) -> None:
        for reporter in self._reporters:
            reporter.cancel()
        await asyncio.gather(*(job.process.kill() for job in self._running()))

    def tools(self) -> tuple[Tool[OutputParameters], Tool[StopParameters]]:
        output = Tool(
            name="TaskOutput",
            description="A background job's new output. Waits for its end, up to timeout (ms), "
            "unless block is false.",
            parameters=OutputParameters,
            run=self._output,
            access=lambda given: Access(given.task_id),
            read_only=True,
            internal=True,
        )
        stop = Tool(
            name="TaskStop",
            description="Stop a background job and everything that it started.",
            parameters=StopParameters,
            run=self._stop,
            access=lambda given: Access(given.task_id),
            internal=True,
        )
        return output, stop

    def _running(self) -> list[Job]:
        return [job for job in self._jobs.values() if not job.process.ended.done()]

    async def _report_end(self, job: Job) -> None:
        await asyncio.wait([job.process.ended])
        if job.watchers or job.was_stopped:
            return
        output = await job.process.capture.text(_NOTE_BYTES, job.seen, quick=True)
        heading = f"{job.id} ({one_line(job.command, 60)}) {job.status()}."
        self._runtime.tell_model(f"{heading} Its output, as data:\n{output}" if output else heading)

    def _find(self, task_id: str) -> Job:
        job = self._jobs.get(task_id) or self._jobs.get(f"job{task_id}")
        if job is None:
            known = ", ".join(self._jobs) or "none"
            raise ToolError(f"There is no job {task_id}; jobs end when ketch exits. Jobs: {known}.")
        return job

    async def _output(self, given: OutputParameters, _call: Invocation) -> ToolResult:
        job = self._find(given.task_id)
        if given.block:
            job.watchers += 1
            try:
                await asyncio.wait([job.process.ended], timeout=given.timeout / 1000)
            finally:
                job.watchers -= 1
        return await self._result(job)

    async def _stop(self, given: StopParameters, _call: Invocation) -> ToolResult:
        job = self._find(given.task_id)
        if not job.process.ended.done():
            job.was_stopped = True
            await job.process.kill()
        return await self._result(job)

    async def _result(self, job: Job) -> ToolResult:
        status = f"[{job.id} {job.status()}]"
        cap_bytes = self._runtime.tools.cap(COMMAND_CAP_BYTES) - STATUS_BYTES
        output, raw = await job.new_output(cap_bytes)
        return ToolResult(f"{output}\n{status}" if output else status, raw=raw)
