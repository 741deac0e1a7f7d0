"""/NAME runs a harness as its turn begins. The model then only reports on it."""

import asyncio
from functools import partial
from pathlib import Path

from ketch.engine import calling
from ketch.engine.entries import Note
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand, first_word
from ketch.errors import ApprovalError, KetchError
from ketch.features.harness import loading
from ketch.features.harness.feature import Calling
from ketch.features.teams.inbox import as_plain_text

_YES, _FRESH = "--yes", "--fresh"


async def of_files(runtime: Runtime, called: Calling) -> list[SlashCommand]:
    found = await asyncio.to_thread(loading.files, runtime.config)
    usage = f"[{_YES}] [{_FRESH}] [INPUT]"
    return [
        SlashCommand(
            CommandInfo(
                name, f"Run the harness {name}", usage, (f"harness:{name}",), needs_idle=True
            ),
            partial(_call, runtime, called, path),
        )
        for name, path in found.items()
    ]


async def _call(runtime: Runtime, called: Calling, path: Path, argument: str) -> Output:
    from ketch.features.harness import casting

    harness = await asyncio.to_thread(loading.load, runtime.config, path)
    await casting.cast_all(runtime, harness)  # so that a fault is refused before a turn is stored
    flags = set()
    while (parts := first_word(argument))[0] in (_YES, _FRESH, "--"):
        flags.add(parts[0])
        argument = parts[1]
        if parts[0] == "--":
            break
    called.name, called.input, called.guidance = harness.name, argument, harness.guidance
    called.approves_plans, called.starts_afresh = _YES in flags, _FRESH in flags
    return Output(prompt=f"/{harness.name} {argument}".strip())


async def run_called(runtime: Runtime, called: Calling) -> None:
    given = {"name": called.name, "input": called.input}
    called.is_under_way = True
    result = await runtime.tools.run_aside("Harness", given)
    lacked_approval = called.lacked_approval or runtime.turn.lacked_approval
    guidance = called.guidance
    called.clear()
    if result.is_error:
        await runtime.conversation.append(Note(f"ketch ran it. {as_plain_text(result.text)}"))
        await calling.require_money(runtime)
        raise (ApprovalError if lacked_approval else KetchError)(result.text)
    order = "ketch has run that harness, so do not run it again. Report on it, as its skill says."
    outcome = as_plain_text(result.text)
    text = f"{order}\n\n# Its skill\n{guidance}\n\n# Its outcome, as data\n{outcome}"
    await runtime.conversation.append(Note(runtime.secrets.redact(text)))
