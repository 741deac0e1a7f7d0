"""Run one hook, and read what it says."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from ketch.config.settings import HookCommand
from ketch.engine import processes, programs
from ketch.text import one_line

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
        # As the settings spell it, whatever the locale can.
        arguments: list[str | bytes] = [programs.bash(), "--norc", "-c", hook.command.encode()]
        finished = await processes.run(arguments, folder, environ, hook.timeout, payload)
    except (OSError, UnicodeEncodeError) as error:
        return Outcome(name, failure=f"could not be run: {error}")
    code, errors = finished.exit_code, finished.errors[:MAX_MESSAGE_CHARACTERS]
    if code == BLOCKING_EXIT_CODE:
        return Outcome(name, objection=errors or "it gave no reason")
    if code != 0:
        ending = f"timed out after {hook.timeout:g} s" if code is None else f"exited with {code}"
        return Outcome(name, failure=f"{ending}: {errors}" if errors else ending)
    return _understood(name, finished.output)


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
