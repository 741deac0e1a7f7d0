"""Run ripgrep."""

import asyncio
import signal
from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path

from ketch.engine import processes, programs
from ketch.engine.warden import WARDEN
from ketch.errors import ToolError
from ketch.text import one_line

# Dotfiles are part of a project, and ignore files count outside a repository too.
_COMMON = ("--no-config", "--hidden", "--no-require-git", "--glob=!.git", "--no-messages")
_READ_BYTES = 1 << 16


async def stream(
    arguments: Sequence[str], target: str, cwd: Path, environ: Mapping[str, str]
) -> AsyncGenerator[bytes]:
    """ripgrep's output in chunks. Closing the generator stops the search."""
    program = programs.ripgrep()
    if any("\0" in argument for argument in arguments):
        raise ToolError("A pattern cannot hold a NUL character. Write it as \\x00.")
    process = await processes.start(
        *(program, *arguments, *_COMMON, "--", target),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        cwd=cwd,
        env=environ,
    )
    assert process.stdout is not None
    assert process.stderr is not None
    complaints = asyncio.create_task(process.stderr.read())
    WARDEN.watch(process.pid)
    try:
        while chunk := await process.stdout.read(_READ_BYTES):
            yield chunk
        complaint = (await complaints).decode("utf-8", "replace")
        if await process.wait() == 2 and complaint and "No files were searched" not in complaint:
            raise ToolError(one_line(complaint, 600))
    finally:
        WARDEN.forget(process.pid)
        if process.returncode is None:
            processes.signal_group(process.pid, signal.SIGKILL)
            await process.stdout.read()
            await asyncio.wait([complaints])
            await process.wait()
