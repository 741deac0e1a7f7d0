"""The folder that a team shares."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from ketch.config.paths import Paths, make_private_folder
from ketch.engine.runtime import Runtime
from ketch.features.teams.books.records import Team
from ketch.text import well_formed


def folder_of(paths: Paths, root: str, team: Team) -> Path:
    return paths.scratch_of(root) / f"{team.name}-{team.id[:4]}"


async def open_for(runtime: Runtime, root: str, teams: Sequence[Team]) -> None:
    """The session's tools may use them as they do the project."""
    for folder in (folder_of(runtime.config.paths, root, team) for team in teams):
        if folder not in runtime.workspace.roots:
            runtime.workspace.roots.append(folder)
            await asyncio.to_thread(make_private_folder, folder)


def remove_if_empty(paths: Paths, root: str, team: Team) -> str:
    """Returns a sentence if it is kept. It blocks."""
    folder = folder_of(paths, root, team)
    if folder.is_dir() and any(folder.iterdir()):
        return well_formed(f"Its shared folder has files, and goes with the session: {folder}")
    if folder.is_dir():
        folder.rmdir()
    return ""
