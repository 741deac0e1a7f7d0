from functools import partial

from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand


def commands(runtime: Runtime) -> list[SlashCommand]:
    info = CommandInfo("cron", "List the scheduled jobs", is_panel=True)
    return [SlashCommand(info, partial(_list, runtime))]


async def _list(runtime: Runtime, _argument: str) -> Output:
    from ketch.features.cron import wording
    from ketch.features.cron.timetable import Timetable

    timetable = await Timetable.open(runtime.database, runtime.config.paths)
    listing = wording.listing(await timetable.listing(), timetable.clock())
    return Output(listing or "No jobs. Ask for one, or use `ketch cron add`.")
