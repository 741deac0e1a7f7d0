"""Run a sensor's command, and put its failure in a few lines."""

import asyncio
import os
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ketch.config.pathglobs import PathGlob
from ketch.config.settings import Sensor
from ketch.engine import excerpts, processes, programs
from ketch.engine.runtime import Runtime
from ketch.errors import ToolError
from ketch.store.outputs import append_output
from ketch.text import byte_length, printable, well_formed

# The names reach the shell as arguments, so that nothing in one can be taken for a command.
_PLACEHOLDER = re.compile(r"""(["']?)(?<!\$)\{files?\}\1""")
_CANNOT_START = (126, 127)
_UNATTENDED = {"NO_COLOR": "1", "TERM": "dumb", "PAGER": "cat", "GIT_TERMINAL_PROMPT": "0"}


class Failure(msgspec.Struct, frozen=True):
    name: str
    # How it ended, as in "exit code 1".
    ending: str
    output: str = ""
    # The command is at fault, not the work, so sending the model back would not help.
    could_not_start: bool = False

    def __str__(self) -> str:
        return f"{self.name} failed ({self.ending}):\n{self.output}".removesuffix(":\n")


def matching(sensor: Sensor, files: Sequence[Path], root: Path) -> list[Path]:
    written = [sensor.match] if isinstance(sensor.match, str) else sensor.match
    patterns = [part for each in written for part in re.split(r",(?![^{]*})", each) if part.strip()]
    globs = [PathGlob(pattern, root) for pattern in patterns or ["."]]
    return [file for file in files if any(glob.covers(file) for glob in globs)]


def names_files(sensor: Sensor) -> bool:
    return _PLACEHOLDER.search(sensor.command) is not None


async def run(
    runtime: Runtime,
    sensor: Sensor,
    files: Sequence[Path],
    is_approved: bool = False,
    root: Path | None = None,
) -> Failure | None:
    """In the session's own tree, unless `root` is another."""
    root = root or runtime.workspace.root
    try:
        finished = await _run_confined(runtime, sensor, root, files, is_approved)
    except (OSError, ValueError, ToolError) as error:
        return Failure(sensor.name, well_formed(str(error)), could_not_start=True)
    code = finished.exit_code
    runtime.turn.checks[sensor.name] = code == 0
    if code == 0:
        return None
    ending = f"stopped after {sensor.timeout:g} s" if code is None else f"exit code {code}"
    output = await asyncio.to_thread(_shortened, runtime, finished.output)
    # Its own shell says so, and not a script that it runs, or of the file that it was given.
    is_own_fault = re.search(r"(?m)^sensor: ", output) and not _names_one_of(files, output)
    return Failure(sensor.name, ending, output, code in _CANNOT_START and bool(is_own_fault))


def _names_one_of(files: Sequence[Path], output: str) -> bool:
    return any(f"/{file.name}: " in output for file in files)


async def _run_confined(
    runtime: Runtime, sensor: Sensor, root: Path, files: Sequence[Path], is_approved: bool
) -> processes.Finished:
    """It runs what the model wrote, so it is confined as the model's own commands are."""
    confine = runtime.seams.confine
    names = [os.fsencode(f"./{file.relative_to(root)}") for file in files]
    command = _PLACEHOLDER.sub('"$@"', sensor.command)
    script = f"{runtime.settings.shell_init}\n{command}".lstrip()
    environ = runtime.workspace.environ | _UNATTENDED | {"KETCH_PROJECT_DIR": str(root)}
    environ["KETCH_FILE_PATH"] = str(files[0]) if len(files) == 1 else ""
    confinement = await confine(root, is_approved) if confine and sensor.sandbox else None
    arguments: list[str | bytes] = [programs.bash(), "--norc", "-c", script.encode(), "sensor"]
    arguments += names if names_files(sensor) else []
    while True:
        try:
            sandbox = await asyncio.to_thread(confinement.enter) if confinement else []
            finished = await processes.run(
                [*sandbox, *arguments], root, environ, sensor.timeout, merges_errors=True
            )
        finally:
            if confinement is not None:
                await asyncio.to_thread(confinement.leave)
        if confinement is None or finished.exit_code == 0:
            return finished
        if not confinement.deserves_another_try(finished.output):
            return finished


def _shortened(runtime: Runtime, output: str) -> str:
    text = runtime.secrets.redact(printable(output))
    room = runtime.tools.cap(2 * excerpts.EXCERPT_BYTES) // 2
    if byte_length(text) <= room:
        return text
    path, data = runtime.outputs.new_path(), text.encode()
    try:
        append_output(path, data)
        return f"{excerpts.excerpt(path, data, room)}\n[All of it is in {path}.]"
    except OSError as error:
        return f"[The start could not be stored: {error.strerror}.]\n{text[-room:]}"
