"""Run one hook, and read what it says."""

import asyncio
import os
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Literal

import msgspec

from ketch.config.settings import HookCommand
from ketch.engine import programs
from ketch.engine.excerpts import decode_output
from ketch.text import one_line

MAX_OUTPUT_BYTES = 10_000_000
MAX_MESSAGE_CHARACTERS = 10_000
BLOCKING_EXIT_CODE = 2


class Specific(msgspec.Struct, frozen=True, rename="camel"):
    permission_decision: Literal["allow", "ask", "deny"] | None = None
    permission_decision_reason: str | None = None
    updated_input: dict[str, Any] | None = None
    additional_context: str | None = None


class Said(msgspec.Struct, frozen=True, rename="camel"):
    """A hook's JSON output, in Claude Code's shape."""

    decision: Literal["approve", "allow", "block", "deny"] | None = None
    reason: str | None = None
    goes_on: bool = msgspec.field(default=True, name="continue")
    stop_reason: str | None = None
    system_message: str | None = None
    hook_specific_output: Specific = Specific()


class Outcome(msgspec.Struct, frozen=True):
    name: str
    # Why the hook itself failed.
    failure: str | None = None
    # It objected, by exit code 2 or in JSON, for this reason.
    objection: str | None = None
    said: Said = Said()
    # What it printed, if that is not JSON.
    text: str = ""


async def run(
    hook: HookCommand, payload: bytes, folder: Path, environ: Mapping[str, str]
) -> Outcome:
    name = f"`{one_line(hook.command, 60)}`"
    try:
        # Files, not pipes: a hook need not read its input, and may leave a child running.
        with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
            await asyncio.to_thread(_fill, stdin, payload)
            process = await asyncio.create_subprocess_exec(
                # As the settings spell it, whatever the locale can.
                *(programs.bash(), "--norc", "-c", hook.command.encode()),
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=folder,
                env=environ,
                start_new_session=True,
            )
            code = await _exit_code(process, hook.timeout)
            output, errors = await asyncio.to_thread(lambda: (_text(stdout), _text(stderr)))
    except (OSError, UnicodeEncodeError) as error:
        return Outcome(name, failure=f"could not be run: {error}")
    errors = errors[:MAX_MESSAGE_CHARACTERS]
    if code == BLOCKING_EXIT_CODE:
        return Outcome(name, objection=errors or "it gave no reason")
    if code != 0:
        ending = f"timed out after {hook.timeout:g} s" if code is None else f"exited with {code}"
        return Outcome(name, failure=f"{ending}: {errors}" if errors else ending)
    return _understood(name, output)


def _understood(name: str, output: str) -> Outcome:
    if not output.startswith("{"):
        return Outcome(name, text=output[:MAX_MESSAGE_CHARACTERS])
    try:
        said = msgspec.json.decode(output, type=Said)
    except (msgspec.DecodeError, RecursionError) as error:
        return Outcome(name, failure=f"printed JSON that cannot be used: {error}")
    specific = said.hook_specific_output
    objects = said.decision in ("block", "deny") or specific.permission_decision == "deny"
    reason = specific.permission_decision_reason or said.reason or "it gave no reason"
    return Outcome(name, objection=reason[:MAX_MESSAGE_CHARACTERS] if objects else None, said=said)


async def _exit_code(process: asyncio.subprocess.Process, seconds: float) -> int | None:
    try:
        return await asyncio.wait_for(process.wait(), seconds)
    except TimeoutError:
        return None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):  # it has just ended by itself
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()


def _fill(file: IO[bytes], data: bytes) -> None:
    file.write(data)
    file.seek(0)


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return decode_output(file.read(MAX_OUTPUT_BYTES)).lstrip("\ufeff").strip()
