"""Make the worktrees of agents and of merges, supply them, and remove them."""

import asyncio
import filecmp
import os
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from ketch.config.pathglobs import PathGlob
from ketch.config.paths import Paths, make_private_folder
from ketch.config.safewrite import try_lock
from ketch.config.settings import Sensor
from ketch.engine import checks, worktrees
from ketch.engine.runtime import Runtime
from ketch.engine.workspace import Workspace
from ketch.engine.worktrees import Worktree
from ketch.errors import KetchError
from ketch.features.teams.books.records import Agent
from ketch.features.teams.git.checkout import Checkout
from ketch.features.teams.git.line import ref_of
from ketch.text import well_formed

_LOCK_PAUSE_SECONDS = 0.005
_NETWORK_ADVICE = "If it needs the network, set worktree.sandbox to false."


def name_for(agent: Agent) -> str:
    words = re.findall(r"[A-Za-z0-9]+", f"{agent.team_name[:20]}-{agent.name[:30]}")
    return agent.worktree or "-".join([*words, agent.id[:8]])


def for_merges(paths: Paths, lead: str) -> Worktree:
    return Worktree.named(f"merge-{lead[:12]}", paths)


async def create(workspace: Workspace, worktree: Worktree, commit: str) -> None:
    async with _alone(worktree):
        await worktrees.create_at(workspace, worktree, commit)


async def restore(workspace: Workspace, worktree: Worktree) -> None:
    """Its folder has been deleted, and its branch has what was finished."""
    async with _alone(worktree):
        await worktrees.create(workspace, worktree)


async def discard(workspace: Workspace, worktree: Worktree) -> None:
    async with _alone(worktree):
        await worktrees.discard(workspace, worktree)


async def supply(runtime: Runtime, worktree: Worktree) -> None:
    """With what git ignores. A failure raises KetchError."""
    wanted = runtime.settings.worktree
    if wanted.copy:
        listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        ignored = await Checkout(runtime.workspace, worktree.origin).names(*listing)
        try:
            await asyncio.to_thread(_copy_matching, worktree, ignored, wanted.copy)
        except OSError as error:
            raise KetchError(f"worktree.copy failed: {error}") from error
    for command in [wanted.setup] if isinstance(wanted.setup, str) else wanted.setup:
        step = Sensor(name="worktree.setup", command=command, sandbox=wanted.sandbox)
        if command.strip() and (failure := await checks.run(runtime, step, [], root=worktree.path)):
            advice = _NETWORK_ADVICE if wanted.sandbox else ""
            raise KetchError(f"{failure}\n{advice}".strip())


async def left_out(workspace: Workspace, worktree: Worktree) -> str | None:
    """What it holds that no merge would bring."""
    if not await asyncio.to_thread(os.path.lexists, worktree.path):
        return None
    return await worktrees.unsaved(workspace, worktree, partial(_is_spare, worktree))


async def remove_if_spare(
    workspace: Workspace, worktree: Worktree, agent: Agent, lead: str, now: str = ""
) -> str | None:
    """Returns why it is kept, unless it is proven that the lead has all that is in it.

    `now` is a commit of the lead's files as they are, if the caller has one.
    """
    try:
        obstacle = await left_out(workspace, worktree)
        obstacle = obstacle or await _unmerged(workspace, worktree, agent, lead, now)
        if obstacle is None:
            await discard(workspace, worktree)
    except (KetchError, OSError) as error:
        return f"it could not be checked ({error})"
    return obstacle


async def _unmerged(
    workspace: Workspace, worktree: Worktree, agent: Agent, lead: str, now: str
) -> str | None:
    tips, leads = [f"refs/heads/{worktree.branch}"], Checkout(workspace, workspace.root)
    if await asyncio.to_thread(os.path.lexists, worktree.path):
        tips.append(await Checkout(workspace, worktree.path).commit_named("HEAD"))
    lines = {ref_of(lead), ref_of(agent.parent)}
    for tip in tips:
        is_beyond = [await leads.has_own_commits(tip, line) for line in lines]
        if all(is_beyond):
            return "it has work that is not merged"
    if agent.merges:
        now = now or await leads.snapshot([], "ketch: the lead's files")
        if lost := await leads.taken_back(agent.merges, now):
            return well_formed(f"its change to {lost[0]} has been taken back, and so is not merged")
    return None


@asynccontextmanager
async def _alone(worktree: Worktree) -> AsyncIterator[None]:
    """Git fails if it comes across a worktree that another git has half made."""
    await asyncio.to_thread(make_private_folder, worktree.path.parent)
    folder = os.open(worktree.path.parent, os.O_RDONLY)
    try:
        while not try_lock(folder):  # noqa: ASYNC110 - another process holds it
            await asyncio.sleep(_LOCK_PAUSE_SECONDS)
        yield
    finally:
        os.close(folder)


def _copy_matching(worktree: Worktree, ignored: list[str], patterns: list[str]) -> None:
    origin = worktree.origin
    globs = [PathGlob(pattern, origin) for pattern in patterns]
    names = [name for name in ignored if any(glob.covers(origin / name) for glob in globs)]
    # Git names only the top of an ignored folder, so a file inside one is looked up by its path.
    for pattern in (each for each in patterns if "/" in each.strip("/") and ".." not in each):
        inside = (str(path.relative_to(origin)) for path in origin.glob(pattern.strip("/")))
        names += [name for name in inside if name.startswith(tuple(ignored))]
    for name in dict.fromkeys(names):
        source, target = origin / name, worktree.path / name
        if os.path.lexists(target) and (source.is_dir() or target.is_symlink()):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir() and not source.is_symlink():
            shutil.copytree(source, target, symlinks=True)
        else:
            shutil.copy2(source, target, follow_symlinks=False)


def _is_spare(worktree: Worktree, name: str) -> bool:
    return worktrees.is_in_cache(name) or _is_copy(worktree.path / name, worktree.origin / name)


def _is_copy(path: Path, original: Path) -> bool:
    if path.is_symlink():
        return original.is_symlink() and path.readlink() == original.readlink()
    if path.is_dir():
        return all(_is_copy(each, original / each.name) for each in path.iterdir())
    return original.is_file() and filecmp.cmp(path, original, shallow=False)
