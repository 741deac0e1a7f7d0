from ketch.engine.runtime import Runtime
from ketch.engine.slash import SlashCommand


def commands(runtime: Runtime) -> list[SlashCommand]:
    return []
