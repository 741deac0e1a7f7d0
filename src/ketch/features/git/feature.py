import asyncio
import os
from pathlib import Path

from ketch.engine.runtime import Runtime
from ketch.engine.status import Status


async def start(runtime: Runtime) -> None:
    async def add_branch(status: Status) -> None:
        status.branch = await asyncio.to_thread(_branch, runtime.workspace.root / ".git")

    runtime.seams.status_sources.append(add_branch)


def _branch(git: Path) -> str | None:
    """From the files, since running git would run what an untrusted repository names."""
    if pointer := _first_line(git):
        git = git.parent / pointer.removeprefix("gitdir:").strip()
    head = _first_line(git / "HEAD")
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else head[:8] or None


def _first_line(path: Path) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):  # noqa: PTH113
        return ""
    with path.open("rb") as file:
        return file.readline(4096).decode("utf-8", "replace").replace("\0", "").strip()
