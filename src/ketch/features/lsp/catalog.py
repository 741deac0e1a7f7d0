"""Choose the server for a file, and find its program."""

import asyncio
import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import msgspec

from ketch.engine.runtime import Runtime
from ketch.errors import ToolError
from ketch.features.lsp import definitions
from ketch.features.lsp.definitions import Definition, Definitions

NO_DISCOVERY_VARIABLE = "KETCH_NO_LSP"


class NoServerError(ToolError):
    """Nothing is configured or installed for a kind of file."""


class Program(msgspec.Struct, frozen=True):
    name: str
    definition: Definition
    executable: Path
    environ: dict[str, str]
    language_of: Callable[[Path], str]
    # The person did not choose this very program, so the project must be trusted.
    needs_trust: bool


class Catalog:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._definitions: Definitions | None = None
        # By a server's name and whether it is well known. None is a program that was not found.
        self._programs: dict[tuple[str, bool], Program | None] = {}
        self._warn_once = cache(runtime.warn)

    def forget_programs(self) -> None:
        self._programs.clear()

    async def for_edit(self, path: Path) -> Program | None:
        """The program that may serve the file, if there is one."""
        try:
            return await self.require(path)
        except ToolError:
            return None  # most files have no server, and the tool says why

    async def require(self, path: Path) -> Program:
        program = await self._choose(path)
        runtime = self._runtime
        is_trusted = runtime.config.trusted or runtime.mode == "bypassPermissions"
        if program.needs_trust and not is_trusted:
            raise ToolError(
                f"The language server {program.name} can run this project's code, so it starts "
                "only after the user runs `ketch trust` or passes --trust."
            )
        return program

    async def _choose(self, path: Path) -> Program:
        defined = await self._defined()
        kind = f"{path.suffix} files" if path.suffix else path.name
        for name, server in defined.configured.items():
            if not server.serves(path):
                continue
            if server.disabled:
                raise ToolError(f"Language servers are switched off for {kind}.")
            if program := await self._located(name, server, defined, is_well_known=False):
                return program
            problem = f"The language server {name} cannot start: {server.command} was not found."
            self._warn_once(problem)
            raise ToolError(problem)
        switch = self._runtime.workspace.environ.get(NO_DISCOVERY_VARIABLE, "")
        well_known = defined.well_known if switch.lower() in ("", "0", "false") else {}
        tried = []
        for name, server in well_known.items():
            if server.serves(path):
                if program := await self._located(name, server, defined, is_well_known=True):
                    return program
                tried.append(server.command)
        install = f"install {' or '.join(tried[:3])}, or " if tried else ""
        raise NoServerError(f"No language server for {kind}. The user can {install}set lspServers.")

    async def _defined(self) -> Definitions:
        if self._definitions is None:
            self._definitions = await asyncio.to_thread(definitions.load, self._runtime.config)
            for problem in self._definitions.problems:
                self._warn_once(problem)
        return self._definitions

    async def _located(
        self, name: str, server: Definition, defined: Definitions, is_well_known: bool
    ) -> Program | None:
        key = (name, is_well_known)
        if key not in self._programs:
            workspace = self._runtime.workspace
            environ = _with_absolute_path(workspace.environ | server.env)
            roots = [workspace.root, self._runtime.config.paths.project]
            executable = await asyncio.to_thread(_find, server.command, roots, environ)
            environ = await asyncio.to_thread(_borrowed_packages, *roots) | environ
            language_of = partial(defined.language_of, server=server)
            is_in_project = "/" in server.command and not server.command.startswith(("/", "~/"))
            needs_trust = is_well_known or is_in_project
            self._programs[key] = (
                Program(name, server, executable, environ, language_of, needs_trust)
                if executable
                else None
            )
        return self._programs[key]


def _with_absolute_path(environ: dict[str, str]) -> dict[str, str]:
    """A relative entry would find the project's own files, also for `#!/usr/bin/env node`."""
    entries = environ.get("PATH", "").split(os.pathsep)
    folders = [entry for entry in entries if entry.startswith("/")]
    return environ | {"PATH": os.pathsep.join(folders) or os.defpath}


def _borrowed_packages(root: Path, project: Path) -> dict[str, str]:
    """A worktree has nothing that git ignores, so every import would read as an error."""
    is_missing = not (root / ".venv").exists() and (project / ".venv" / "pyvenv.cfg").is_file()
    return {"VIRTUAL_ENV": str(project / ".venv")} if is_missing else {}


def _find(command: str, roots: list[Path], environ: dict[str, str]) -> Path | None:
    if "/" in command:
        candidates = [root / os.path.expanduser(command) for root in roots]  # noqa: PTH111
    else:
        candidates = [Path(folder, command) for folder in environ["PATH"].split(os.pathsep)]
    files = filter(os.path.isfile, candidates)
    return next((file for file in files if os.access(file, os.X_OK)), None)
