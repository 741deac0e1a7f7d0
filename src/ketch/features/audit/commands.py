import time
from functools import partial

from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.features.audit import log

_SHOWN_CALLS = 200


def commands(runtime: Runtime) -> list[SlashCommand]:
    info = CommandInfo("audit", "List the latest calls, and who allowed each", is_panel=True)
    return [SlashCommand(info, partial(_audit, runtime))]


async def _audit(runtime: Runtime, _argument: str) -> Output:
    rows = []
    for record in await log.latest(runtime.database, None, runtime.conversation.id, _SHOWN_CALLS):
        when = time.strftime("%H:%M:%S", time.localtime(record.time))
        rows.append(f"{when}  {record}")
    return Output("\n".join(reversed(rows)) or "No tool calls yet.")
