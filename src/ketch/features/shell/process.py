"""One bash process: its output, its process group, and the state that it leaves."""

import asyncio
import os
import signal
import sys
import time
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

import msgspec

from ketch.engine import programs
from ketch.engine.family import GRACE_SECONDS, Family
from ketch.engine.tools import Confinement, prose
from ketch.engine.warden import WARDEN
from ketch.features.shell.capture import Capture
from ketch.shielding import whole_or_undone

_READ_BYTES = 1 << 18
# Stragglers, such as the reader in `> >(tee log)`, get this long before they count as a job.
_STRAGGLER_SECONDS = 0.05
_TEARDOWN_SECONDS = 5
_SANDBOX_PROGRAM = b"bwrap"
_FIRST_POLL_SECONDS = 0.005
_LONGEST_POLL_SECONDS = 0.5
# Children that left the command behind may write on and on; this much was surely the command's.
_MAX_DRAIN_READS = 64


class ShellState(msgspec.Struct, frozen=True):
    cwd: Path
    # Shell code that defines the functions and exported variables again.
    definitions: bytes = b""


class Launch(msgspec.Struct, frozen=True):
    command: str
    state: ShellState
    # The same for every command. What commands export takes effect only inside the shell.
    environ: dict[str, str]
    confinement: Confinement | None = None

    def script(self) -> bytes:
        names = [name for name in self.environ if name.isascii() and name.isidentifier()]
        forgotten = " ".join(name for name in names if name not in ("PWD", "SHLVL"))
        reset = f"unset -v {forgotten}\n".encode() if self.state.definitions else b""
        return b"%s%s\0%s\0" % (reset, self.state.definitions, self.command.encode())


class ShellProcess:
    def __init__(
        self,
        process: asyncio.subprocess.Process,
        pipe: int,
        exchange: BinaryIO,
        state_offset: int,
        capture: Capture,
        confinement: Confinement | None,
        family: Family,
    ) -> None:
        self._confinement = confinement
        self.capture = capture
        self.final_state: ShellState | None = None
        self._process = process
        self._pipe = pipe
        self._exchange = exchange
        self._state_offset = state_offset
        self._wake = asyncio.Event()
        self._is_killed = False
        self._had_begun = False
        self._family = family
        # The shell has exited and its output is in. What it started with `&` may live on.
        self.exited = asyncio.Event()
        self.ended = asyncio.create_task(self._follow())

    @classmethod
    async def start(cls, launch: Launch, capture: Capture) -> "ShellProcess":
        return await whole_or_undone(cls._launch(launch, capture), cls.kill)

    @classmethod
    async def _launch(cls, launch: Launch, capture: Capture) -> "ShellProcess":
        script = launch.script()
        with ExitStack() as always, ExitStack() as on_failure:
            launcher = []
            if launch.confinement is not None:
                on_failure.callback(launch.confinement.leave)
                launcher = await asyncio.to_thread(launch.confinement.enter)
            exchange = on_failure.enter_context(_scratch_file(script))
            pipe, child_end = os.pipe()
            always.callback(os.close, child_end)
            on_failure.callback(os.close, pipe)
            started = time.monotonic()
            process = await asyncio.create_subprocess_exec(
                *launcher,
                *(programs.bash(), "--norc", "-c", _wrapper(), "bash"),
                stdin=exchange,
                stdout=child_end,
                stderr=child_end,
                cwd=launch.state.cwd,
                env=launch.environ,
                start_new_session=True,  # its own group, and no terminal to prompt on
            )
            on_failure.pop_all()
        os.set_blocking(pipe, False)
        family = Family(process.pid, started)
        shell = cls(process, pipe, exchange, len(script), capture, launch.confinement, family)
        WARDEN.watch(process.pid)
        shell.ended.add_done_callback(lambda _: WARDEN.forget(process.pid))
        return shell

    @property
    def exit_code(self) -> int | None:
        return self._process.returncode

    @property
    def has_begun(self) -> bool:
        """The shell has read its command, which moves the position that we share with it."""
        if self.exited.is_set():
            return self._had_begun
        return os.lseek(self._exchange.fileno(), 0, os.SEEK_CUR) > 0

    async def begins(self) -> bool:
        """Wait for that. False if it exited first, as when its sandbox did not start."""
        while not self.has_begun and not self.exited.is_set():  # noqa: ASYNC110
            await asyncio.sleep(_FIRST_POLL_SECONDS)
        return self.has_begun

    async def let_stragglers_end(self) -> None:
        """After the shell's exit: what has not ended by the end of this was left running."""
        if not self.ended.done():
            await asyncio.wait([self.ended], timeout=_STRAGGLER_SECONDS)
        if self.ended.done() or self._confinement is None:
            return
        # On a busy machine the sandbox itself is slow to go, and it is no job.
        if not await asyncio.to_thread(self._family.has_more_than, _SANDBOX_PROGRAM):
            await asyncio.wait([self.ended], timeout=_TEARDOWN_SECONDS)

    async def kill(self) -> None:
        """End all that the command started, and keep what it wrote."""
        try:
            if self._family.send(signal.SIGTERM):
                await asyncio.wait([self.ended], timeout=GRACE_SECONDS)
        finally:
            self._family.send(signal.SIGKILL)
            self._is_killed = True
            self._wake.set()
        await asyncio.wait([self.ended], timeout=1)

    async def _follow(self) -> None:
        waiter = asyncio.create_task(self._process.wait())
        waiter.add_done_callback(lambda _: self._wake.set())
        try:
            is_open = True
            while is_open and not waiter.done():
                is_open = await self._read_when_ready()
            await waiter
            is_open = is_open and await self._drain()
            self.capture.finish()
            self._had_begun = self.has_begun
            self.final_state = _read_state(self._exchange, self._state_offset)
            self.exited.set()
            while is_open and not self._is_killed:
                is_open = await self._read_when_ready()
            await self._outlast_family()
        finally:
            self.capture.finish()
            self.exited.set()
            self._exchange.close()
            os.close(self._pipe)
            if self._confinement is not None:
                await asyncio.to_thread(self._confinement.leave)

    async def _outlast_family(self) -> None:
        """Wait for children that closed their output. Nothing announces their end."""
        pause = _FIRST_POLL_SECONDS
        while self._family.is_alive():
            if self._is_killed:
                self._family.send(signal.SIGKILL)  # one may have forked as it was killed
            self._wake.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._wake.wait()
            was_woken = self._wake.is_set()
            pause = _FIRST_POLL_SECONDS if was_woken else min(pause * 2, _LONGEST_POLL_SECONDS)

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


def _read_state(file: BinaryIO, offset: int) -> ShellState | None:
    file.seek(offset)
    fields = file.read().split(b"\0")
    if len(fields) != 3:
        return None  # killed, or replaced by `exec`
    return ShellState(Path(os.fsdecode(fields[0])), fields[1])
