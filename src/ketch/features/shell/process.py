"""One bash process: its output, its process group, and the state that it leaves."""

import asyncio
import os
import shutil
import signal
import sys
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

import msgspec

from ketch.engine.tools import prose
from ketch.errors import ToolError
from ketch.features.shell.capture import Capture

_READ_BYTES = 1 << 18
_GRACE_SECONDS = 0.08
_GROUP_POLL_SECONDS = 0.5
# Children that left the command behind may write on and on; this much was surely the command's.
_MAX_DRAIN_READS = 64
_PER_SHELL_VARIABLES = ("_", "SHLVL", "PWD", "SHELLOPTS", "BASHOPTS")


class ShellState(msgspec.Struct, frozen=True):
    cwd: Path
    environ: dict[str, str]
    functions: bytes = b""


class ShellProcess:
    def __init__(
        self, process: asyncio.subprocess.Process, pipe: int, state: BinaryIO, capture: Capture
    ) -> None:
        self.capture = capture
        self.final_state: ShellState | None = None
        self._process = process
        self._pipe = pipe
        self._state_file = state
        self._wake = asyncio.Event()
        self._is_killed = False
        self._group_is_gone = False
        # The shell has exited and its output is in. What it started with `&` may live on.
        self.exited = asyncio.Event()
        self.ended = asyncio.create_task(self._follow())

    @classmethod
    async def start(cls, command: str, state: ShellState, capture: Capture) -> "ShellProcess":
        with ExitStack() as always, ExitStack() as on_failure:
            functions = always.enter_context(_scratch_file(state.functions))
            script = always.enter_context(_scratch_file(command.encode()))
            saved = on_failure.enter_context(_scratch_file(b""))
            pipe, child_end = os.pipe()
            always.callback(os.close, child_end)
            on_failure.callback(os.close, pipe)
            descriptors = [functions.fileno(), script.fileno(), saved.fileno()]
            process = await asyncio.create_subprocess_exec(
                *(_bash(), "--norc", "-c", _wrapper(), "bash", *map(str, descriptors)),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=child_end,
                stderr=child_end,
                pass_fds=descriptors,
                cwd=state.cwd,
                env=state.environ,
                start_new_session=True,  # its own group, and no terminal to prompt on
            )
            on_failure.pop_all()
        os.set_blocking(pipe, False)
        return cls(process, pipe, saved, capture)

    @property
    def exit_code(self) -> int | None:
        return self._process.returncode

    def group_is_alive(self) -> bool:
        return self._signal_group(0)

    async def kill(self) -> None:
        """End the whole process group, and keep what it wrote."""
        try:
            if self._signal_group(signal.SIGTERM):
                await asyncio.wait([self.ended], timeout=_GRACE_SECONDS)
        finally:
            self._signal_group(signal.SIGKILL)
            self._is_killed = True
            self._wake.set()
        await asyncio.wait([self.ended], timeout=1)

    def _signal_group(self, number: int) -> bool:
        # Once the group is gone its id may be reused, so it is never signalled again.
        if not self._group_is_gone:
            try:
                os.killpg(self._process.pid, number)
            except (ProcessLookupError, PermissionError):
                self._group_is_gone = True
        return not self._group_is_gone

    async def _follow(self) -> None:
        waiter = asyncio.create_task(self._process.wait())
        waiter.add_done_callback(lambda _: self._wake.set())
        try:
            is_open = True
            while is_open and not waiter.done():
                is_open = await self._read_when_ready()
            await waiter
            is_open = is_open and await self._drain()
            self.final_state = _read_state(self._state_file)
            self.exited.set()
            while is_open and not self._is_killed:
                is_open = await self._read_when_ready()
            while not self._is_killed and self.group_is_alive():
                self._wake.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._wake.wait(), _GROUP_POLL_SECONDS)
        finally:
            self.exited.set()
            self._state_file.close()
            os.close(self._pipe)

    async def _read_when_ready(self) -> bool:
        loop = asyncio.get_running_loop()
        loop.add_reader(self._pipe, self._wake.set)
        try:
            await self._wake.wait()
        finally:
            loop.remove_reader(self._pipe)
            self._wake.clear()
        return await self._drain()

    async def _drain(self) -> bool:
        """Take what the pipe holds now. False means that it has closed."""
        for _ in range(_MAX_DRAIN_READS):
            try:
                chunk = os.read(self._pipe, _READ_BYTES)
            except BlockingIOError:
                break
            if not chunk:
                return False
            await self.capture.write(chunk)
        return True


@cache
def _bash() -> str:
    path = shutil.which("bash") or shutil.which("bash", path=os.defpath)
    if path is None:
        raise ToolError("bash is not installed. Install it with the system's package manager.")
    return path


@cache
def _wrapper() -> str:
    """The script on one line, so that bash's line numbers are the command's own."""
    lines = [line.strip() for line in prose(__file__, "wrapper.sh").splitlines()]
    code = [line for line in lines if not line.startswith("#")]
    return " ".join(line if line.endswith("{") else f"{line};" for line in code)


def _scratch_file(content: bytes) -> BinaryIO:
    """A file with no name. Unlike an argument, it has no size limit and `ps` does not show it."""
    file: BinaryIO
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        file = os.fdopen(os.memfd_create("ketch"), "w+b")
    else:
        from tempfile import TemporaryFile

        file = TemporaryFile()  # noqa: SIM115
    file.write(content)
    file.seek(0)
    return file


def _read_state(file: BinaryIO) -> ShellState | None:
    file.seek(0)
    data = file.read()
    fields = data.split(b"\0")
    if len(fields) < 5 or not data.endswith(b"\0\0"):
        return None  # killed, or replaced by `exec`
    cwd, functions, *variables = fields[:-2]
    pairs = (os.fsdecode(variable).partition("=") for variable in variables)
    environ = {name: value for name, _, value in pairs if name and name not in _PER_SHELL_VARIABLES}
    return ShellState(Path(os.fsdecode(cwd)), environ, functions)
