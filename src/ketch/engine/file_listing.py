"""List the files under a folder. ripgrep does it, since git would obey the repository's config."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from subprocess import DEVNULL, PIPE

import msgspec

from ketch.engine import programs
from ketch.errors import ToolError

# Other people's code and copies of the project, whether or not they are ignored.
ONLY_OWN = tuple(
    f"--glob=!{name}"
    for name in ("node_modules", ".venv", "site-packages", "**/.{ketch,claude}/worktrees")
)
# Dotfiles are part of a project, and ignore files count outside a repository too.
_ALWAYS = ("--files", "--null", "--no-config", "--hidden", "--no-require-git", "--glob=!.git")


class Listing(msgspec.Struct, frozen=True):
    # From the folder, in no order.
    names: list[str]
    # Of what could not be read.
    complaint: str


def command(*options: str) -> list[str]:
    """It ends each name with a NUL."""
    return [programs.ripgrep(), *_ALWAYS, *options]


def of(folder: Path, environ: Mapping[str, str], seconds: float, *options: str) -> Listing:
    """It blocks."""
    try:
        done = subprocess.run(
            command(*options),
            cwd=folder,
            env=environ,
            stdin=DEVNULL,
            capture_output=True,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired as error:
        raise _too_slow(folder, seconds) from error
    return _decoded(done.stdout, done.stderr)


async def awaited(
    folder: Path, environ: Mapping[str, str], seconds: float, *options: str
) -> Listing:
    """Like `of`, but a cancel stops it."""
    import asyncio  # `ketch code` needs no event loop, and is a fifth quicker without one

    from ketch.engine import processes
    from ketch.shielding import within

    arguments = await asyncio.to_thread(command, *options)
    process = await processes.start(
        *arguments, cwd=folder, env=environ, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
    )
    reading = asyncio.create_task(process.communicate())
    try:
        output, errors = await within(asyncio.shield(reading), seconds)
    except TimeoutError as error:
        raise _too_slow(folder, seconds) from error
    finally:
        if process.returncode is None:
            await processes.end(process)
    return await asyncio.to_thread(_decoded, output, errors)


def _decoded(output: bytes, errors: bytes) -> Listing:
    return Listing(os.fsdecode(output).split("\0")[:-1], errors.decode("utf-8", "replace"))


def _too_slow(folder: Path, seconds: float) -> ToolError:
    return ToolError(f"Listing {folder} took over {seconds:g} s.")
