import asyncio

from ketch.config.layers import Configuration
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand

DOCTOR = CommandInfo("doctor", "Check the installation and the settings", is_panel=True)


def commands(runtime: Runtime) -> list[SlashCommand]:
    return [SlashCommand(DOCTOR, lambda _argument: asyncio.to_thread(doctor, runtime.config))]


def doctor(config: Configuration) -> Output:
    """It blocks."""
    from ketch.diagnosis.installation import examine

    found = examine(config.paths, config.is_trusted_by_flag, config.bare)
    return Output("\n".join(map(str, found)))
