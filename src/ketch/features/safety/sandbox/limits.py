"""What a confined command may write and see, whichever sandbox enforces it."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from ketch.config.pathglobs import Anchored, PathGlob
from ketch.config.paths import absolute, shared_git_folder
from ketch.engine import programs
from ketch.errors import ToolError
from ketch.features.safety import places
from ketch.features.safety.sandbox import tracked
from ketch.features.safety.shell.model import Risk
from ketch.features.safety.standing import Standing
from ketch.features.safety.verdict import Verdict

MAX_MATCHES = 1000
_CACHES = (
    *("~/.cache", "~/Library/Caches", "~/.npm/_cacache", "~/.npm/_logs", "~/.bun/install/cache"),
    *("~/.cargo/registry", "~/.cargo/git", "~/go/pkg/mod", "~/.m2/repository", "~/.gradle/caches"),
    *("~/.local/share/pnpm/store", "~/.nuget/packages", "~/.ccache"),
)
_CACHE_VARIABLES = ("XDG_CACHE_HOME", "UV_CACHE_DIR", "PIP_CACHE_DIR", "GOCACHE", "CCACHE_DIR")
# The parts of a git folder that name programs, or say where such parts are.
_GIT_CONTROLS = ("config", "config.worktree", "commondir", "gitdir")


class Limits(msgspec.Struct, frozen=True):
    """All paths are real, and the deepest one that holds a file decides."""

    writable: list[Path]
    read_only: list[Path]
    # Read-only, and not to be created if they do not exist.
    reserved: list[Path]
    hidden: list[Path]
    # Hidden by a name alone, so that moving their folder changes nothing.
    hidden_anywhere: list[Path]
    has_network: bool
    sees_processes: bool


class _Matches(msgspec.Struct, frozen=True):
    by_path: list[Path] = []
    by_name: list[Path] = []

    @property
    def all(self) -> list[Path]:
        return self.by_path + self.by_name


def temporary_folder(environ: Mapping[str, str]) -> Path:
    named = environ.get("TMPDIR", "")
    return absolute(named if named.startswith("/") else "/tmp")


def work_out(standing: Standing, outputs: list[Path], verdict: Verdict) -> Limits:
    workspace, paths = standing.workspace, standing.config.paths
    environ, only_reads = workspace.environ, verdict.risk is Risk.SAFE
    caches = [*_CACHES, *(environ[name] for name in _CACHE_VARIABLES if environ.get(name))]
    scratch = [temporary_folder(environ), *map(absolute, caches)]
    shared_git = shared_git_folder(workspace.root)
    roots = [*workspace.roots, *([shared_git] if shared_git else [])]
    hidden = _matches(list(workspace.hidden.values()), workspace.roots)
    shown = _shown_to_git(hidden.all, standing) if verdict.is_only_git else []
    reserved = [] if only_reads else list(_reserved(standing, shared_git))
    writable = scratch if only_reads else scratch + roots
    read_only = roots if only_reads else _unchangeable(standing) + _other_controls(standing)

    def unhidden(candidates: list[Path]) -> list[Path]:
        """The deepest path decides, so one of these inside a hidden folder would show."""
        allowed = [path for path in candidates if not places.is_ketchs_own(paths, path)]
        return [path for path in allowed if not workspace.hidden_by(path)]

    return Limits(
        writable=_existing(unhidden(writable)),
        read_only=_existing(outputs + unhidden(read_only) + shown),
        reserved=[path for path in reserved if not path.exists() or unhidden([path])],
        hidden=_existing(places.own_folders(paths) + _without(hidden.by_path, shown)),
        hidden_anywhere=_without(hidden.by_name, shown),
        has_network=standing.config.settings.sandbox_network,
        sees_processes=only_reads and verdict.sees_processes,
    )


def _shown_to_git(hidden: list[Path], standing: Standing) -> list[Path]:
    workspace, paths = standing.workspace, standing.config.paths
    reachable = [path for path in hidden if not workspace.hidden_by(path.parent)]
    candidates = [path for path in reachable if not places.is_ketchs_own(paths, path)]
    return tracked.unchanged(candidates, workspace.root)


def _reserved(standing: Standing, shared_git: Path | None) -> Iterator[Path]:
    configuration = places.configuration_paths(standing.config.paths)
    yield from (path for path in configuration if not set(path.parents) & set(configuration))
    own = absolute(".git", standing.workspace.root)
    git = shared_git or own
    if git != own or not (own / "HEAD").exists():
        yield own
    yield from _git_controls(git)


def _other_controls(standing: Standing) -> list[Path]:
    """Those of other vendors' agents, and of a folder in allowPaths, which may be a project too."""
    controls = places.other_programs_paths(standing.workspace.root)
    for root in standing.workspace.roots[1:]:
        controls += [absolute(name, root) for name in places.CONFIGURATION_NAMES]
        git = absolute(".git", root)
        controls += _git_controls(git) if git.is_dir() else [git]
    return controls


def _git_controls(git: Path) -> Iterator[Path]:
    if not (git / "HEAD").exists():
        return
    repositories = [git, *_submodule_folders(git / "modules")]
    yield from (absolute("hooks", folder) for folder in repositories)
    for folder in (*repositories, *git.glob("worktrees/*")):
        yield from _existing([absolute(name, folder) for name in _GIT_CONTROLS])


def _submodule_folders(modules: Path) -> Iterator[Path]:
    for folder, below, files in os.walk(modules):
        if "HEAD" in files:
            below[:] = [name for name in below if name == "modules"]
            yield Path(folder)


def _unchangeable(standing: Standing) -> list[Path]:
    rules = standing.rules
    denied = [r for r in rules.naming("Write") if r.behavior == "deny" and not r.is_general]
    return _matches([rules.glob(rule) for rule in denied], standing.workspace.roots).all


def _matches(globs: list[PathGlob], roots: list[Path]) -> _Matches:
    """The topmost paths that the globs cover now."""
    found = _Matches()
    for glob in globs:
        anchors = glob.anchors
        if glob.is_bare:
            anchors = [*anchors, *(Anchored(root, anchors[-1].glob) for root in roots)]
        kind = found.by_name if glob.is_bare else found.by_path
        for anchor in dict.fromkeys(anchors):
            kind.extend(_existing(list(_topmost(glob, anchor))))
    if len(found.all) > MAX_MATCHES:
        raise ToolError(
            f"Not run: the deny rules match over {MAX_MATCHES:,} separate paths, which is more "
            "than the sandbox can hide. Have them name folders instead."
        )
    return found


def _topmost(glob: PathGlob, anchor: Anchored) -> set[Path]:
    if not anchor.glob or not anchor.base.is_dir():
        return set() if anchor.glob else {anchor.base}
    search = [programs.ripgrep(), "--no-config", "--files", "--no-ignore", "--hidden", "--null"]
    search += [f"--glob=/{anchor.glob}", f"--glob=/{anchor.glob}/**"]
    listing = subprocess.run(
        search, cwd=anchor.base, env={}, stdin=subprocess.DEVNULL, capture_output=True
    )
    tops = set()
    for name in filter(None, listing.stdout.split(b"\0")):
        path = anchor.base / os.fsdecode(name)
        while path.parent != anchor.base and glob.covers(path.parent):
            path = path.parent
        tops.add(path)
    return tops


def _without(paths: list[Path], left_out: list[Path]) -> list[Path]:
    unwanted = set(left_out)
    return [path for path in paths if path not in unwanted]


def _existing(paths: list[Path]) -> list[Path]:
    return [path for path in dict.fromkeys(paths) if os.path.exists(path)]  # noqa: PTH110
