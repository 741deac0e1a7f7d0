"""Start an executable plugin, or say why that cannot be done."""

import asyncio
import errno
from codecs import BOM_UTF8, BOM_UTF16_LE
from collections.abc import Sequence
from pathlib import Path

from ketch.config import project_parts
from ketch.engine import processes
from ketch.engine.processes import Finished
from ketch.engine.runtime import Runtime
from ketch.errors import ToolError
from ketch.features.plugins.discovery import Plugin

_MAX_FIRST_LINE_BYTES = 512


class CannotRunError(ToolError):
    def __init__(self, plugin: Plugin, problem: str) -> None:
        super().__init__(f"The plugin {plugin.file} cannot run: {problem}.")
        self.problem = problem


async def run(
    runtime: Runtime,
    plugin: Plugin,
    arguments: Sequence[str],
    given: bytes,
    folder: Path,
    seconds: float,
) -> Finished:
    await require_runnable(runtime, plugin)
    facts = {
        "SESSION_ID": runtime.conversation.id,
        "MODEL": runtime.endpoint.name,
        "CWD": str(folder),
    }
    environ = dict(runtime.workspace.environ)
    for prefix in ("KETCH", "CLAUDIO"):
        environ |= {f"{prefix}_{name}": value for name, value in facts.items()}
    try:
        return await processes.run([str(plugin.file), *arguments], folder, environ, seconds, given)
    except OSError as error:
        raise CannotRunError(plugin, _explain(error, folder)) from error
    except ValueError as error:
        raise CannotRunError(plugin, "an argument holds a NUL character") from error


async def require_runnable(runtime: Runtime, plugin: Plugin) -> None:
    if problem := await asyncio.to_thread(_obstacle, runtime, plugin):
        raise CannotRunError(plugin, problem)


def _obstacle(runtime: Runtime, plugin: Plugin) -> str | None:
    try:
        with plugin.file.open("rb") as file:
            first_line = file.readline(_MAX_FIRST_LINE_BYTES)
    except OSError as error:
        return error.strerror
    if plugin.needs_trust:
        config = runtime.config
        name = project_parts.name_of(plugin.file, config.paths)
        agreed = config.agreed.get(project_parts.PLUGINS, {}).get(name)
        if agreed != project_parts.fingerprint(plugin.file):
            return "it has changed since it was trusted. Run `ketch trust`, and start ketch again"
    if first_line.startswith((BOM_UTF8, BOM_UTF16_LE)):
        return "it starts with a byte order mark. Save it as UTF-8 without one"
    if first_line.startswith(b"#!") and b"\r" in first_line:
        return "its lines end in CRLF. Save it with LF line endings"
    return None


def _explain(error: OSError, folder: Path) -> str:
    if error.filename is not None and Path(error.filename) == folder:
        return f"{folder}: {error.strerror}"
    if error.errno == errno.ENOEXEC:
        return "it is no program for this machine. A script needs a first line such as #!/bin/sh"
    if error.errno == errno.ENOENT:
        return "the interpreter that it names is not installed"
    return error.strerror or str(error)
