"""Start a job's process, and follow it to its end."""

import asyncio
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec

from ketch.config.layers import Configuration
from ketch.engine import processes
from ketch.engine.workers import Heartbeat
from ketch.features.teams.backends import lanes
from ketch.frontends.fleet.protocol import Assignment, Ending, Fault, Report
from ketch.shielding import within

_STARTING_SECONDS = 120
_STOPPING_SECONDS = 60
_REPORTS: msgspec.json.Decoder[Report] = msgspec.json.Decoder(Report)


def settings_of(config: Configuration) -> dict[str, Any]:
    """The fields by which an assignment has the settings that this process has."""
    return {
        "cwd": bytes(config.paths.cwd),
        "flags": config.layers[-1].values,
        "trust": config.is_trusted_by_flag,
        "bare": config.bare,
    }


async def run(
    assignment: Assignment,
    environ: Mapping[str, str],
    patience_seconds: float,
    on_ending: Callable[[Ending], None] = lambda _ending: None,
) -> Ending:
    """Cancelled, it lets the job save its work. A job that ends meanwhile goes to `on_ending`."""
    with TemporaryFile() as errors:
        process = await processes.start(
            # With -P, no file of the project's can be imported in place of a module.
            *(sys.executable, "-P", "-m", "ketch.frontends.fleet"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=errors,
            env=environ,
            limit=lanes.MAX_LINE_BYTES,
        )
        assert process.stdin is not None
        process.stdin.write(msgspec.json.encode(assignment) + b"\n")
        following = asyncio.create_task(_follow(process, patience_seconds, errors))
        try:
            return await asyncio.shield(following)
        except asyncio.CancelledError:
            process.stdin.close()
            with suppress(TimeoutError):
                on_ending(await within(following, _STOPPING_SECONDS))
            raise
        finally:
            process.stdin.close()
            if process.returncode is None:
                await processes.end(process)


async def _follow(
    process: asyncio.subprocess.Process, patience: float, errors: IO[bytes]
) -> Ending:
    assert process.stdout is not None
    seconds, ending = max(patience, _STARTING_SECONDS), None
    try:
        while line := await within(process.stdout.readline(), seconds):
            seconds = patience
            if line.endswith(b"\n") and not isinstance(report := _REPORTS.decode(line), Heartbeat):
                ending = report
        code = await within(process.wait(), _STOPPING_SECONDS)
    except TimeoutError:
        return ending or Fault("died", f"Its process gave no heartbeat for {seconds:g} s.")
    return ending or Fault("died", f"Its process ended with {code}. {_end_of(errors)}".strip())


def _end_of(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - 1000))
    return file.read().decode(errors="replace")
