"""Run a program to its end, within a time limit, and keep what it printed."""

import asyncio
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, TypeVar

import msgspec

from ketch.engine.excerpts import decode_output
from ketch.engine.warden import WARDEN
from ketch.shielding import whole_or_undone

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
    """If it cannot be started, that raises OSError or ValueError."""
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
        code = await _exit_code(process, seconds)
        return await asyncio.to_thread(lambda: Finished(code, _text(stdout), _text(stderr)))


async def start(*arguments: str | bytes, **options: Any) -> asyncio.subprocess.Process:
    """In a session of its own, so that it cannot prompt on the terminal, and ends as a group."""
    starting = asyncio.create_subprocess_exec(*arguments, start_new_session=True, **options)
    return await whole_or_undone(starting, _abandon)


async def start_with(
    protocol: Callable[[], P], *arguments: str | Path, **options: Any
) -> tuple[asyncio.SubprocessTransport, P]:
    """Like `start`, for a server whose pipes a protocol reads."""
    loop = asyncio.get_running_loop()
    starting = loop.subprocess_exec(protocol, *arguments, start_new_session=True, **options)
    return await whole_or_undone(starting, _abandon_transport)


async def _abandon(process: asyncio.subprocess.Process) -> None:
    # Its pipes are read, since asyncio reports no exit while one is full.
    await asyncio.gather(end(process), process.communicate())


async def _abandon_transport(started: tuple[asyncio.SubprocessTransport, object]) -> None:
    transport, _ = started
    signal_group(transport.get_pid(), signal.SIGKILL)
    with suppress(TimeoutError):
        async with asyncio.timeout(_GRACE_SECONDS):
            while transport.get_returncode() is None:  # noqa: ASYNC110 - only its protocol is told
                await asyncio.sleep(0.005)
    transport.close()


async def end(process: asyncio.subprocess.Process) -> None:
    """It gets a moment, as git needs to remove its locks. What will not stop is then killed."""
    try:
        signal_group(process.pid, signal.SIGTERM)
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), _GRACE_SECONDS)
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
    WARDEN.watch(process.pid)
    try:
        return await asyncio.wait_for(process.wait(), seconds)
    except TimeoutError:
        return None
    finally:
        is_running = process.returncode is None
        if is_running:
            signal_group(process.pid, signal.SIGKILL)
        WARDEN.forget(process.pid)
        if is_running:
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
