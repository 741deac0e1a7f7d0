"""The places that decide what ketch and git will run, and so are no ordinary files."""

from pathlib import Path

from ketch.config.layers import PROJECT_FILES
from ketch.config.pathglobs import lies_in
from ketch.config.paths import Paths, absolute, shared_git_folder

CONFIGURATION_NAMES = (".ketch", ".claude", ".claudio", ".agents", ".mcp.json")
# Other vendors' agents load these. An empty folder in the place of one would break them.
_OF_OTHER_PROGRAMS = (".codex", ".opencode", "opencode.json", "opencode.jsonc")
_GUARDED_NAMES = frozenset({".git", *CONFIGURATION_NAMES, *_OF_OTHER_PROGRAMS})


def configuration_paths(paths: Paths) -> list[Path]:
    """Where the project's configuration really is, since any of it may be a link."""
    names = [*CONFIGURATION_NAMES, *(f".ketch/{name}" for name in PROJECT_FILES.values())]
    return [absolute(name, paths.project) for name in names]


def other_programs_paths(project: Path) -> list[Path]:
    return [absolute(name, project) for name in _OF_OTHER_PROGRAMS]


def own_folders(paths: Paths) -> list[Path]:
    """ketch's credentials and records."""
    return list(dict.fromkeys((paths.home, paths.state)))


def is_ketchs_own(paths: Paths, path: Path) -> bool:
    if _lies_within(path, paths.scratch):
        return False
    for folder in (paths.home, paths.state):
        if lies_in(path, folder):
            # A project may itself be kept there, as a worktree is.
            return not (lies_in(path, paths.project) and _lies_within(paths.project, folder))
    return False


class Guarded:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        hooks = absolute(".git/hooks", paths.project)
        real = [*configuration_paths(paths), hooks, shared_git_folder(paths.project) or hooks]
        # The others are known by their names alone.
        self._elsewhere = [path for path in real if self._step_of(path) is None]

    def name_in(self, path: Path) -> str | None:
        """The guarded name that a resolved path lies under, if any."""
        if step := self._step_of(path):
            return step
        if is_ketchs_own(self._paths, path):
            return self._paths.home.name
        return next((real.name for real in self._elsewhere if lies_in(path, real)), None)

    def _step_of(self, path: Path) -> str | None:
        roots = (self._paths.scratch, self._paths.project)
        steps = next((path.parts[len(r.parts) :] for r in roots if lies_in(path, r)), path.parts)
        for step in steps:
            if step.lower() in _GUARDED_NAMES:  # many disks ignore case
                return step
        return None


def _lies_within(path: Path, folder: Path) -> bool:
    return path != folder and lies_in(path, folder)
