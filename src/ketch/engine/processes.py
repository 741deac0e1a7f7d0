"""Start programs and end them, so that none is left behind."""

import asyncio
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar, cast

import msgspec

from ketch.engine.excerpts import decode_output
from ketch.engine.warden import WARDEN
from ketch.shielding import whole_or_undone, within

P = TypeVar("P", bound=asyncio.SubprocessProtocol)
MAX_OUTPUT_BYTES = 10_000_000
_GRACE_SECONDS = 2


class Finished(msgspec.Struct, frozen=True):
    # None if it ran out of time.
    exit_code: int | None
    output: str
    errors: str


async def run(
    arguments: Sequence[str | bytes],
    folder: Path,
    environ: Mapping[str, str],
    seconds: float,
    given: bytes = b"",
    merges_errors: bool = False,
) -> Finished:
    """To its end or its time limit. If it cannot start, that raises OSError or ValueError."""
    from tempfile import TemporaryFile  # it brings shutil and random, which start-up spares

    # Files, not pipes: it need not read its input, and may leave a child running.
    with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
        await asyncio.to_thread(_fill, stdin, given)
        process = await start(
            *arguments,
            stdin=stdin,
            stdout=stdout,
            stderr=stdout if merges_errors else stderr,
            cwd=folder,
            env=environ,
        )
        with WARDEN.watching(process.pid):
            code = await _exit_code(process, seconds)
        return await asyncio.to_thread(lambda: Finished(code, _text(stdout), _text(stderr)))


async def start(*arguments: str | bytes, **options: Any) -> asyncio.subprocess.Process:
    """In a session of its own, so that it cannot prompt on the terminal, and ends as a group."""
    starting = asyncio.create_subprocess_exec(*arguments, start_new_session=True, **options)
    return await whole_or_undone(starting, _abandon)


async def start_with(
    protocol: Callable[[], P], *arguments: str | Path, **options: Any
) -> tuple[asyncio.SubprocessTransport, P]:
    """Like `start`, for a server whose pipes a protocol reads. It ends if ketch is killed."""
    loop, own = asyncio.get_running_loop(), protocol()
    starting = loop.subprocess_exec(
        lambda: _Watched(own), *arguments, start_new_session=True, **options
    )
    transport, _ = await whole_or_undone(starting, _abandon_server)
    return transport, own


class _Watched(asyncio.SubprocessProtocol):
    """Passes everything on, and keeps the warden told of a server."""

    def __init__(self, own: asyncio.SubprocessProtocol) -> None:
        self._own = own
        self.exited = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._leader = cast(asyncio.SubprocessTransport, transport).get_pid()
        WARDEN.watch(self._leader)
        self._own.connection_made(transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._own.pipe_data_received(fd, data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._own.pipe_connection_lost(fd, exc)

    def process_exited(self) -> None:
        WARDEN.forget(self._leader)
        self.exited.set()
        self._own.process_exited()

    def connection_lost(self, exc: Exception | None) -> None:
        self._own.connection_lost(exc)


async def _abandon(process: asyncio.subprocess.Process) -> None:
    # Its pipes are read, since asyncio reports no exit while one is full.
    await asyncio.gather(end(process), process.communicate())


async def _abandon_server(started: tuple[asyncio.SubprocessTransport, _Watched]) -> None:
    transport, server = started
    signal_group(transport.get_pid(), signal.SIGKILL)
    await wait_at_most(server.exited, _GRACE_SECONDS)
    transport.close()


async def end(process: asyncio.subprocess.Process) -> None:
    """It gets a moment, as git needs to remove its locks. What will not stop is then killed."""
    try:
        signal_group(process.pid, signal.SIGTERM)
        with suppress(TimeoutError):
            await within(process.wait(), _GRACE_SECONDS)
    finally:
        signal_group(process.pid, signal.SIGKILL)
    await process.wait()


def signal_group(leader: int, number: int) -> None:
    # It has ended already. macOS then answers that it is not permitted.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


async def wait_at_most(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def _exit_code(process: asyncio.subprocess.Process, seconds: float) -> int | None:
    try:
        return await within(process.wait(), seconds)
    except TimeoutError:
        return None
    finally:
        if process.returncode is None:
            signal_group(process.pid, signal.SIGKILL)
            await process.wait()


def _fill(file: IO[bytes], data: bytes) -> None:
    file.write(data)
    file.seek(0)


def _text(file: IO[bytes]) -> str:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    data = file.read(MAX_OUTPUT_BYTES if size <= MAX_OUTPUT_BYTES else MAX_OUTPUT_BYTES // 2)
    if size > MAX_OUTPUT_BYTES:
        file.seek(size - MAX_OUTPUT_BYTES // 2)
        data += b"\n[The middle is left out.]\n" + file.read(MAX_OUTPUT_BYTES // 2)
    return decode_output(data).lstrip("\ufeff").strip()
