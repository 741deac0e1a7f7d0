from collections.abc import Callable
from functools import partial

from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.features.filters import gains


def commands(runtime: Runtime) -> list[SlashCommand]:
    gain = CommandInfo("gain", "Show what output filters have saved", is_panel=True)
    discover = CommandInfo("discover", "List noisy commands that have no filter", is_panel=True)
    return [
        SlashCommand(gain, partial(_report, runtime, gains.savings_table)),
        SlashCommand(discover, partial(_report, runtime, gains.noisy_table)),
    ]


async def _report(
    runtime: Runtime, table: Callable[[list[gains.Total]], str], _argument: str
) -> Output:
    return Output(table(await gains.totals(runtime.database, runtime.conversation.record.project)))
