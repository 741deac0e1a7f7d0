"""Make git worktrees, and remove one only when nothing in it can be lost."""

import asyncio
import os
import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from ketch.config.paths import Paths, make_private_folder, shared_git_folder, slug_of
from ketch.engine import git
from ketch.engine.workspace import Workspace
from ketch.errors import KetchError
from ketch.text import counted, well_formed

BRANCH_PREFIX = "ketch/"
# Ignored files that a tool makes again. Any other, such as .env, may be the only copy.
_REMADE = frozenset(
    {
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox"),
        *(".venv", "node_modules", ".next", ".gradle", "target", ".DS_Store"),
    }
)
_SHOWN_NAMES = 5


class Worktree(msgspec.Struct, frozen=True):
    name: str
    path: Path
    # The checkout that it was made from, and that its work goes back to.
    origin: Path

    @classmethod
    def named(cls, name: str, paths: Paths) -> "Worktree":
        if not re.fullmatch(r"[A-Za-z0-9]\w*([.-]\w+)*", name, re.ASCII) or len(name) > 64:
            raise KetchError("A worktree's name is up to 64 letters, digits, dots and dashes.")
        folder = paths.state / "worktrees" / slug_of(paths.project)
        return cls(name, folder / name, paths.project)

    @property
    def branch(self) -> str:
        return BRANCH_PREFIX + self.name

    @property
    def hook_details(self) -> dict[str, str]:
        return {"name": self.name, "worktree_path": well_formed(str(self.path))}

    def exists(self) -> bool:
        return shared_git_folder(self.path) is not None


async def create(workspace: Workspace, worktree: Worktree) -> None:
    """From the origin's HEAD, or from its branch if that is left from an earlier time."""
    origin = worktree.origin
    if not await git.head(workspace, origin):
        raise KetchError("A worktree starts from a commit, and this repository has none.")
    make_private_folder(worktree.path.parent)
    is_left = await _has_branch(workspace, worktree)
    if is_left and not await asyncio.to_thread(os.path.lexists, worktree.path):
        await _forget(workspace, worktree)
    source = (
        [str(worktree.path), worktree.branch]
        if is_left
        else ["-b", worktree.branch, str(worktree.path)]
    )
    await git.run(workspace, "worktree", "add", "--quiet", *source, folder=origin)


async def create_at(workspace: Workspace, worktree: Worktree, commit: str) -> None:
    """Whatever is at its path is thrown away, and its branch is moved."""
    await discard(workspace, worktree)
    make_private_folder(worktree.path.parent)
    source = ("-B", worktree.branch, str(worktree.path), commit)
    adding = ("worktree", "add", "--quiet", *source)
    await git.run(workspace, *adding, folder=worktree.origin, environ=git.WITHOUT_HOOKS)


async def discard(workspace: Workspace, worktree: Worktree) -> None:
    """By force, with its branch. It is for the caller to know that nothing is lost."""
    from shutil import rmtree

    if await asyncio.to_thread(os.path.lexists, worktree.path):
        await asyncio.to_thread(rmtree, worktree.path)
    await _forget(workspace, worktree, "--force", "--force")  # a half-made one is locked
    if await _has_branch(workspace, worktree):
        await git.run(workspace, "branch", "-D", worktree.branch, folder=worktree.origin)


async def what_would_be_lost(workspace: Workspace, worktree: Worktree) -> str | None:
    """None only if it is proven clean and merged."""
    try:
        return await unsaved(workspace, worktree) or await _unmerged(workspace, worktree)
    except KetchError as error:
        return f"it could not be checked ({error})"


async def remove(workspace: Workspace, worktree: Worktree) -> None:
    """Never by force, so that git too refuses what has changed since it was checked."""
    await remove_folder(workspace, worktree)
    if await _has_branch(workspace, worktree):
        await git.run(workspace, "branch", "--delete", worktree.branch, folder=worktree.origin)


async def remove_folder(workspace: Workspace, worktree: Worktree, *options: str) -> None:
    """Its branch stays."""
    removal = ("worktree", "remove", *options, str(worktree.path))
    try:
        await git.run(workspace, *removal, folder=worktree.origin)
    except KetchError:
        # A sandbox that starts just then leaves an empty file among git's records. `gc` clears it.
        if await asyncio.to_thread(worktree.path.exists) or await _is_listed(workspace, worktree):
            raise


async def unsaved(
    workspace: Workspace, worktree: Worktree, is_spare: Callable[[str], bool] = lambda _name: False
) -> str | None:
    """What no commit has. `is_spare` may block, and excuses a file that git does not track."""
    options = ("--untracked-files=all", "--ignored=matching", "--ignore-submodules=none")
    status = ("status", "--porcelain", "-z", "--no-renames", *options)
    rows = (await git.run(workspace, *status, folder=worktree.path)).split("\0")
    rows = await asyncio.to_thread(
        lambda: [row for row in rows if not (row[:2] in ("??", "!!") and is_spare(row[3:]))]
    )
    changed = [row[3:] for row in rows if row and not row.startswith("!!")]
    ignored = [row[3:] for row in rows if row.startswith("!!") and not _is_remade(row[3:])]
    # Git does not look at a file that is marked as unchanged, or as skipped.
    listing = await git.run(workspace, "ls-files", "-v", "-z", folder=worktree.path)
    marked = [row[2:] for row in listing.split("\0") if row and not row.startswith("H ")]
    unseen = await asyncio.to_thread(_present, worktree.path, marked)
    staged = (await git.run(workspace, "ls-files", "-s", "-z", folder=worktree.path)).split("\0")
    modules = [row.partition("\t")[2] for row in staged if row.startswith("160000 ")]
    kinds = {"uncommitted changes": changed, "ignored files": ignored, "unwatched files": unseen}
    kinds["files in submodules"] = await asyncio.to_thread(_not_empty, worktree.path, modules)
    for kind, names in kinds.items():
        if names:
            shown = [name for name in names if not workspace.hidden_by(worktree.path / name)]
            return f"it has {kind}: {', '.join(shown[:_SHOWN_NAMES])}".removesuffix(": ")
    return None


def _present(folder: Path, names: list[str]) -> list[str]:
    return [name for name in names if os.path.lexists(folder / name)]


def _not_empty(folder: Path, names: list[str]) -> list[str]:
    return [name for name in names if (folder / name).is_dir() and any((folder / name).iterdir())]


def is_in_cache(name: str) -> bool:
    """Whether a file is a tool's litter, even in a project that does not ignore it."""
    steps = name.split("/")
    return name.endswith(".pyc") or any(step in _REMADE and step != "target" for step in steps)


def _is_remade(name: str) -> bool:
    *above, last = name.rstrip("/").split("/")
    # Those with a dot ignore their own content. `target` may also be a folder of source.
    is_inside = any(step in _REMADE and step.startswith((".", "_")) for step in above)
    return is_inside or last in _REMADE or last.endswith(".pyc")


async def _unmerged(workspace: Workspace, worktree: Worktree) -> str | None:
    tips = [await git.head(workspace, worktree.path)]
    tips += [f"refs/heads/{worktree.branch}"] * await _has_branch(workspace, worktree)
    counting = ("rev-list", "--count", *tips, "--not", "HEAD", "--")
    count = int(await git.run(workspace, *counting, folder=worktree.origin))
    return f"it has {counted(count, 'commit')} not yet merged" if count else None


async def _has_branch(workspace: Workspace, worktree: Worktree) -> bool:
    listing = ("branch", "--list", worktree.branch)
    return bool((await git.run(workspace, *listing, folder=worktree.origin)).strip())


async def _forget(workspace: Workspace, worktree: Worktree, *options: str) -> None:
    """Its folder was deleted by hand. Pruning would also forget others, on a disk that is away."""
    if await _is_listed(workspace, worktree):
        await remove_folder(workspace, worktree, *options)


async def _is_listed(workspace: Workspace, worktree: Worktree) -> bool:
    listing = await git.run(workspace, "worktree", "list", "--porcelain", folder=worktree.origin)
    return f"worktree {worktree.path}" in listing.split("\n")
