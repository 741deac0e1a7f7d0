"""Which back end an agent gets, and the worker for it."""

import asyncio
import shutil
from collections.abc import Mapping
from functools import cached_property

from ketch.engine import git
from ketch.engine.runtime import Runtime
from ketch.engine.workers import Worker, WorkerSpec
from ketch.errors import UsageError
from ketch.features.teams.backends.paned import PanedWorker, socket_of
from ketch.features.teams.backends.piped import PipedWorker
from ketch.features.teams.backends.terminals import Iterm2, Tmux
from ketch.features.teams.books.records import Agent
from ketch.features.teams.desk import run_folder

IN_PROCESS = "in-process"
FLEET = "fleet"
_NEEDS = {
    "tmux": ("tmux", "apt install tmux, or brew install tmux"),
    "iterm2": ("it2", "pip install it2, and turn on iTerm2's Python API"),
}


def backend_for(runtime: Runtime, is_teammate: bool) -> str:
    """Panes and the fleet are for teammates. It looks at the disk."""
    mode, environ = runtime.settings.teammate_mode, runtime.workspace.environ
    is_stored = runtime.settings.session_persist
    if mode == "auto":
        return _surrounding(environ) if is_teammate and is_stored else IN_PROCESS
    if mode == IN_PROCESS or (mode != "subprocess" and not is_teammate):
        return IN_PROCESS
    if mode == FLEET:
        _require_fleet(runtime)
        return FLEET
    if not is_stored:
        raise UsageError(f"teammateMode {mode} shares the ledger, so it needs sessionPersist.")
    if mode in _NEEDS and not _has(_NEEDS[mode][0], environ):
        program, remedy = _NEEDS[mode]
        raise UsageError(f"teammateMode {mode} needs {program}, which is not on PATH: {remedy}.")
    return mode


def _require_fleet(runtime: Runtime) -> None:
    fleet = runtime.settings.fleet
    if fleet.address is None or fleet.remote is None:
        raise UsageError("teammateMode fleet needs the settings fleet.address and fleet.remote.")
    if not git.is_repository(runtime.workspace):
        raise UsageError("teammateMode fleet sends files through git, and this is no repository.")


def _surrounding(environ: Mapping[str, str]) -> str:
    if environ.get("TMUX") and _has("tmux", environ):
        return "tmux"
    is_iterm = environ.get("TERM_PROGRAM") == "iTerm.app" or environ.get("ITERM_SESSION_ID")
    return "iterm2" if is_iterm and _has("it2", environ) else IN_PROCESS


def _has(program: str, environ: Mapping[str, str]) -> bool:
    return shutil.which(program, path=environ.get("PATH")) is not None


class Backends:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @cached_property
    def _terminals(self) -> dict[str, Tmux | Iterm2]:
        return {"tmux": Tmux(self._runtime), "iterm2": Iterm2(self._runtime)}

    def worker(self, backend: str, spec: WorkerSpec) -> Worker:
        if backend == "subprocess":
            return PipedWorker(spec)
        if backend in self._terminals:
            folder = run_folder(self._runtime.config.paths)
            return PanedWorker(spec, folder, self._terminals[backend].open_pane)
        from ketch.features.teams.backends.serving import LocalWorker  # which starts agents too

        assert self._runtime.seams.open_worker is not None
        return LocalWorker(spec, self._runtime.seams.open_worker)

    async def still_running(self, agent: Agent) -> str | None:
        """The back end of a worker that has outlived an earlier run of its lead."""
        socket = socket_of(run_folder(self._runtime.config.paths), agent.id)
        is_left = agent.backend in self._terminals and await asyncio.to_thread(socket.exists)
        return agent.backend if is_left else None
