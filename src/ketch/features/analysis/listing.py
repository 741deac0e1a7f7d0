"""From the paths that were named to the files that may be read. It blocks."""

import os
from pathlib import Path

from ketch.engine import file_listing
from ketch.engine.workspace import Workspace
from ketch.errors import UsageError
from ketch.features.analysis.problems import Problems
from ketch.text import counted, one_line, visible

MAX_FILES = 50_000
_MAX_SECONDS = 120


def name_of(workspace: Workspace, path: Path) -> str:
    return visible(workspace.shown(path)).replace("\n", "\\n")


def files_in(workspace: Workspace, paths: list[Path], problems: Problems) -> list[Path]:
    files: dict[Path, None] = {}
    for path in paths:
        name = name_of(workspace, path)
        if rule := workspace.hidden_by(path):
            problems.add(name, f"skipped: it is denied by {rule}")
        elif not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name too long
            raise UsageError(f"There is no file or folder {name}. A question needs quotes.")
        elif not path.is_dir():
            files[path] = None
        else:
            found = _unignored(workspace, path, problems)
            allowed = [each for each in found if not workspace.hidden_by(each)]
            if hidden := len(found) - len(allowed):
                problems.add(name, f"skipped {counted(hidden, 'file')} that a rule denies")
            if not found:
                problems.add(name, "it is empty, or its files are ignored and must be named")
            files |= dict.fromkeys(allowed)
    return list(files)


def _unignored(workspace: Workspace, folder: Path, problems: Problems) -> list[Path]:
    name = name_of(workspace, folder)
    listed = file_listing.of(folder, workspace.environ, _MAX_SECONDS, *file_listing.ONLY_OWN)
    if listed.complaint:
        problems.add(name, f"not all was listed: {one_line(listed.complaint)}")
    if len(listed.names) > MAX_FILES:
        raise UsageError(f"{name} has over {MAX_FILES:,} files. Name a smaller folder.")
    return sorted(folder / each for each in listed.names)
