"""Where skills, agents and commands are kept. Everything here blocks."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec

from ketch.config.paths import Paths, absolute

Scope = Literal["built-in", "home", "project"]
MAX_FILES = 2000
_MAX_DEPTH = 4
# The last one wins on a name.
_OTHER_AGENTS = (".agents", ".claudio", ".claude")


class GuideFolder(msgspec.Struct, frozen=True):
    path: Path
    scope: Scope


def of_kind(kind: str, paths: Paths, bare: bool) -> list[GuideFolder]:
    """The folders that exist. A later one wins over an earlier one."""
    user = absolute("~")
    home = [*(user / name for name in _OTHER_AGENTS), paths.home]
    project = [*(paths.project / name for name in _OTHER_AGENTS), paths.project_config]
    found = [GuideFolder(each / kind, "home") for each in home if not bare]
    found += [GuideFolder(each / kind, "project") for each in project if each not in home]
    return [folder for folder in found if os.path.isdir(folder.path)]  # noqa: PTH112


def markdown_files(folder: Path | str, marker: str = "", depth: int = _MAX_DEPTH) -> Iterator[Path]:
    """At any depth. A folder with a file named `marker`, in any case, gives only that file."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)[:MAX_FILES]
    except OSError:
        yield Path(folder)  # reading it will fail, and name the cause
        return
    marked = [entry for entry in entries if entry.name.lower() == marker and depth < _MAX_DEPTH]
    for entry in marked[:1] or entries:
        if entry.name.startswith(".") or entry.name == "node_modules":
            continue
        if entry.name == "memory" and marker == "agent.md":  # an agent's, and no folder of agents
            continue
        if entry.name.lower().endswith(".md"):
            yield Path(entry.path)
        elif depth > 0 and _is_folder(entry):
            yield from markdown_files(entry.path, marker, depth - 1)


def _is_folder(entry: "os.DirEntry[str]") -> bool:
    """Only a link costs a look at the disk."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
