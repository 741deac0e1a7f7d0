"""Run git for the person, in the project."""

import asyncio
import os
from pathlib import Path

from ketch.engine import processes
from ketch.engine.workspace import Workspace
from ketch.errors import KetchError

MAX_OUTPUT_BYTES = 5_000_000
_QUIET = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_EDITOR": "false"}
# For ketch's own commits and merges: nothing of the person's runs, signs, or learns from them.
_PLAIN = {
    "core.hooksPath": "/dev/null",
    "core.fsmonitor": "false",
    "core.safecrlf": "false",
    "commit.gpgSign": "false",
    "rerere.enabled": "false",
    "maintenance.auto": "false",
}
WITHOUT_HOOKS = {
    "GIT_CONFIG_COUNT": str(len(_PLAIN)),
    **{f"GIT_CONFIG_KEY_{at}": key for at, key in enumerate(_PLAIN)},
    **{f"GIT_CONFIG_VALUE_{at}": value for at, value in enumerate(_PLAIN.values())},
}


def is_repository(workspace: Workspace) -> bool:
    return _is_checkout(workspace.root)


def _is_checkout(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


async def head(workspace: Workspace, folder: Path | None = None) -> str:
    """The latest commit's id. It is empty before the first commit."""
    return (
        await run(workspace, "rev-list", "--ignore-missing", "-1", "HEAD", folder=folder)
    ).strip()


async def run(
    workspace: Workspace,
    *arguments: str,
    environ: dict[str, str] | None = None,
    folder: Path | None = None,
) -> str:
    """Its output, cut at MAX_OUTPUT_BYTES. A failure raises, with what git said."""
    folder = folder or workspace.root
    if not _is_checkout(folder):
        raise KetchError(f"{folder} is not a git repository.")
    process = await processes.start(
        *("git", "--no-pager", "-c", "color.ui=false", "-c", "core.quotePath=false", *arguments),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        cwd=folder,
        env=workspace.environ | _QUIET | (environ or {}),
    )
    try:
        output, complaint = await asyncio.gather(_read(process.stdout), _read(process.stderr))
        if await process.wait():
            raise KetchError(f"git {arguments[0]} failed: {(complaint + output).strip()[-4000:]}")
        return output
    finally:
        if process.returncode is None:
            await processes.end(process)


async def _read(stream: asyncio.StreamReader | None) -> str:
    assert stream is not None
    kept = bytearray()
    while chunk := await stream.read(1 << 16):
        kept += chunk[: MAX_OUTPUT_BYTES + 1 - len(kept)]
    rest = "\n[The rest is left out.]" if len(kept) > MAX_OUTPUT_BYTES else ""
    # Every byte is kept: NULs part file names, and the names go back to git.
    return os.fsdecode(bytes(kept)) + rest
