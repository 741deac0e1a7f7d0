"""The Bash tool."""

import asyncio
import os
import signal
from pathlib import Path
from typing import Annotated

import msgspec

from ketch.config.paths import absolute
from ketch.engine.events import ToolOutput
from ketch.engine.excerpts import decode_output
from ketch.engine.runtime import Runtime
from ketch.engine.schemas import UNADVERTISED
from ketch.engine.tools import (
    COMMAND_CAP_BYTES,
    Access,
    Confinement,
    Invocation,
    Parameters,
    RawOutput,
    Tool,
    ToolResult,
    prose,
)
from ketch.errors import ToolError
from ketch.features.shell.capture import Capture
from ketch.features.shell.jobs import STATUS_BYTES, Jobs
from ketch.features.shell.process import Launch, ShellProcess, ShellState

_CWD_KEY = "shell.cwd"
_LIVE_SECONDS = 0.2
_LIVE_BYTES = 2000
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "SYSTEMD_PAGER", "GH_PAGER"), "cat"),
    # An editor that fails: one that succeeded would accept whatever it was shown.
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR"), "false"),
    "AWS_PAGER": "",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",  # or `git status` writes the index
    "DEBIAN_FRONTEND": "noninteractive",
    "NO_COLOR": "1",
    "TERM": "dumb",
    "PYTHONUNBUFFERED": "1",  # or a killed script's output dies in its buffer
}


class BashParameters(Parameters, frozen=True):
    command: Annotated[str, msgspec.Meta(min_length=1)]
    timeout: Annotated[int, msgspec.Meta(ge=0, le=10**10)] | None = None
    workdir: str | None = None
    run_in_background: bool = False
    description: Annotated[str, UNADVERTISED] = ""
    # The model hears of it when the sandbox stops a command.
    sandbox: Annotated[bool, UNADVERTISED] = True


class Bash:
    def __init__(self, runtime: Runtime, jobs: Jobs) -> None:
        self._runtime = runtime
        self._workspace = runtime.workspace
        self._jobs = jobs
        self._environ = runtime.workspace.environ | _UNATTENDED
        self._environ.pop("CDPATH", None)  # `cd` must go where its argument says
        self._definitions = b""
        self._needs_init = bool(runtime.settings.shell_init.strip())

    @property
    def _cap(self) -> int:
        return self._runtime.tools.cap(COMMAND_CAP_BYTES) - STATUS_BYTES

    def tool(self) -> Tool[BashParameters]:
        return Tool(
            name="Bash",
            description=prose(__file__, "bash.md"),
            lean_description="Run a shell command.",
            parameters=BashParameters,
            run=self._run,
            access=self._access,
            listed=True,
        )

    def _access(self, given: BashParameters) -> Access:
        if "\0" in given.command:
            raise ToolError("A command cannot hold a NUL character. Write it as $'\\0' or \\000.")
        workdir = self._workspace.resolve(given.workdir or ".")
        return Access(
            given.command, command=given.command, workdir=workdir, leaves_sandbox=not given.sandbox
        )

    async def _run(self, given: BashParameters, call: Invocation) -> ToolResult:
        self._require_folder(given, call.access.workdir or self._workspace.cwd)
        if self._needs_init:
            await self._initialise(call)
        if given.run_in_background:
            self._jobs.require_room()
        cwd = self._workspace.resolve(given.workdir or ".")
        while True:
            process = await self._start(call, given.command, cwd, call.confinement)
            try:
                result = await self._see_through(given, call, process)
            finally:
                call.outlives_result = not process.ended.done()
            sandbox = call.confinement if result.is_error and not process.has_begun else None
            if sandbox is None or not sandbox.deserves_another_try(result.text):
                return result

    async def _see_through(
        self, given: BashParameters, call: Invocation, process: ShellProcess
    ) -> ToolResult:
        if given.run_in_background and (call.confinement is None or await _begins(process)):
            return await self._to_background(given, process, "Started")
        timeout = given.timeout / 1000 if given.timeout else None
        if not await self._wait(process, call, timeout or self._runtime.settings.background_after):
            if timeout is None:
                return await self._to_background(given, process, "Still running")
            await process.kill()
            unit = "; timeout is in ms" if timeout < 1 else ""
            remark = f"Timed out after {timeout:g} s, and was stopped{unit}"
            output, raw = await process.capture.output(given.command, None, self._cap)
            return _result(output, raw, [remark], is_error=True)
        return await self._finish(given, call, process)

    def _require_folder(self, given: BashParameters, folder: Path) -> None:
        workspace = self._workspace
        if folder.is_dir():
            return
        if given.workdir and workspace.cwd.is_dir():
            raise ToolError(f"The workdir {folder} is not a folder.")
        if not workspace.root.is_dir():
            raise ToolError(f"Not run: the project {workspace.root} is gone. Give a workdir.")
        vanished, workspace.cwd = workspace.cwd, workspace.root
        raise ToolError(f"Not run: {vanished} no longer exists. Now in {workspace.root}.")

    async def _start(
        self, call: Invocation, command: str, cwd: Path, confinement: Confinement | None = None
    ) -> ShellProcess:
        runtime = self._runtime
        limit = runtime.settings.max_spill_bytes
        capture = Capture(runtime.outputs.new_path(), limit, runtime.secrets)
        launch = Launch(command, ShellState(cwd, self._definitions), self._environ, confinement)
        try:
            return await ShellProcess.start(launch, capture)
        except asyncio.CancelledError:
            # On a busy machine it has run for a while before we learn that it has started.
            call.partial_output = await capture.text(self._cap, quick=True)
            raise

    async def _initialise(self, call: Invocation) -> None:
        settings = self._runtime.settings
        process = await self._start(call, settings.shell_init, self._workspace.root)
        self._runtime.cleanup.push_async_callback(process.kill)
        in_time = await self._wait(process, call, settings.background_after)
        self._needs_init = False
        if in_time and process.final_state is not None:
            self._definitions = process.final_state.definitions
        if not in_time or process.exit_code != 0:
            await process.kill()
            self._runtime.warn("shellInit failed; later commands run with what it had set up.")
            output = await process.capture.text(self._cap)
            raise ToolError(f"Not run, as the shellInit setting failed. Try again.\n{output}")

    async def _wait(self, process: ShellProcess, call: Invocation, seconds: float) -> bool:
        """Wait for the shell to exit while showing its output. False if time ran out."""
        showing = asyncio.create_task(self._show_output(process.capture, call.id))
        try:
            async with asyncio.timeout(seconds):
                await process.exited.wait()
            await process.let_stragglers_end()
        except TimeoutError:
            return False
        except asyncio.CancelledError:
            await process.kill()
            call.partial_output = await process.capture.text(self._cap, quick=True)
            raise
        finally:
            showing.cancel()
        return True

    async def _show_output(self, capture: Capture, call_id: str) -> None:
        shown = 0
        while True:
            await asyncio.sleep(_LIVE_SECONDS)
            capture.settle()
            if fresh := min(capture.size - shown, _LIVE_BYTES):
                shown = capture.size
                self._runtime.bus.emit(ToolOutput(call_id, decode_output(capture.tail[-fresh:])))

    async def _to_background(
        self, given: BashParameters, process: ShellProcess, opening: str
    ) -> ToolResult:
        job = await self._jobs.adopt(given.command, process)
        output, raw = ("", None) if given.run_in_background else await job.new_output(self._cap)
        hint = f"{opening} as {job.id}. TaskOutput waits for it; TaskStop stops it"
        return _result(output, raw, [hint], is_error=False)

    async def _finish(
        self, given: BashParameters, call: Invocation, process: ShellProcess
    ) -> ToolResult:
        remarks = []
        code = process.exit_code or 0
        if code:
            remarks.append(f"Exit code {code}" if code > 0 else f"Killed by {_signal_name(-code)}")
        if not process.ended.done():
            job = await self._jobs.adopt(given.command, process, is_leftover=True)
            remarks.append(f"What it left running is {job.id}")
        if (state := process.final_state) is not None:
            # While there are none to restore, each shell starts a little sooner.
            if not call.only_reads or "=" in given.command or state.cwd != call.access.workdir:
                self._definitions = state.definitions
            if not given.workdir and state.cwd.is_absolute() and await self._move_to(state.cwd):
                remarks.append(f"Now in {self._workspace.cwd}")
        output, raw = await process.capture.output(given.command, code, self._cap)
        return _result(output, raw, remarks, is_error=code != 0)

    async def _move_to(self, folder: Path) -> bool:
        folder = absolute(folder)
        if folder == self._workspace.cwd:
            return False
        self._workspace.cwd = folder
        await self._runtime.conversation.remember(_CWD_KEY, os.fsencode(folder))
        return True

    def restore_directory(self) -> None:
        saved = self._runtime.conversation.recall(_CWD_KEY, bytes)
        folder = Path(os.fsdecode(saved)) if saved else None
        if folder and self._workspace.contains(folder) and folder.is_dir():
            self._workspace.cwd = folder


async def _begins(process: ShellProcess) -> bool:
    try:
        return await process.begins()
    except asyncio.CancelledError:
        await process.kill()
        raise


def _result(output: str, raw: RawOutput | None, remarks: list[str], is_error: bool) -> ToolResult:
    lines = [output, *(f"[{remark}]" for remark in remarks)]
    text = "\n".join(line for line in lines if line)
    return ToolResult(text or "(no output)", is_error, raw=raw)


def _signal_name(number: int) -> str:
    return f"signal {number} ({signal.strsignal(number)})"
