"""/detach, for the front ends that have no terminal to let go of. The terminal UI has its own."""

from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.errors import UsageError

DETACH = CommandInfo("detach", "Leave this running, and go back to the shell")


def commands(_runtime: Runtime) -> list[SlashCommand]:
    return [SlashCommand(DETACH, _refuse)]


async def _refuse(_argument: str) -> Output:
    raise UsageError(
        "/detach works only in the full-screen terminal UI. "
        'To start a session without a terminal, run `ketch --detach "prompt"`.'
    )
