import asyncio

from ketch.config.layers import Configuration
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand


def commands(runtime: Runtime) -> list[SlashCommand]:
    info = CommandInfo("doctor", "Check the installation and the settings", is_panel=True)
    return [SlashCommand(info, lambda _argument: asyncio.to_thread(_doctor, runtime.config))]


def _doctor(config: Configuration) -> Output:
    from ketch.diagnosis.installation import examine

    found = examine(config.paths, config.is_trusted_by_flag, config.bare)
    return Output("\n".join(map(str, found)))
