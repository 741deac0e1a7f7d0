"""Guard the names that no mount can: links, and the files of git that may not be a folder."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from ketch.config.paths import shared_git_folder
from ketch.features.safety.places import CONFIGURATION_NAMES

Chore = Callable[[], None]


def close(project: Path) -> list[Chore]:
    """Prepare for a command that may write the project. Returns what to do after it."""
    git = shared_git_folder(project) or project / ".git"
    if (git / "HEAD").exists() and os.access(git, os.W_OK):
        _create_settings(git)
    guarded = [project / name for name in (".git", *CONFIGURATION_NAMES)]
    links = [path for path in (*guarded, git / "hooks", git / "config") if path.is_symlink()]
    chores: list[Chore] = [partial(_restore_link, link, link.readlink()) for link in links]
    # It would point git at other settings, and git allows not even an empty one.
    if not os.path.lexists(git / "commondir"):
        chores.append(partial(_remove, git / "commondir"))
    return chores


def _create_settings(git: Path) -> None:
    """To git an empty file is the same as none, and a file can be made read-only."""
    wanted = [git / "config"]
    if wanted[0].is_file() and b"worktreeconfig" in wanted[0].read_bytes().lower():
        folders = [git, *filter(Path.is_dir, git.glob("worktrees/*"))]
        wanted += [folder / "config.worktree" for folder in folders]
    for path in wanted:
        if not os.path.lexists(path):
            with suppress(FileNotFoundError):  # its worktree was removed just now
                path.touch()


def _restore_link(link: Path, target: Path) -> None:
    if link.is_symlink() and link.readlink() == target:
        return
    if os.path.lexists(link):
        # Kept, since it may be the person's own change.
        link.rename(link.with_name(f"{link.name}.refused-{os.urandom(2).hex()}"))
    link.symlink_to(target)


def _remove(path: Path) -> None:
    if os.path.lexists(path):
        path.unlink()
