"""An open session starts what is due, and tells the person how it went."""

import asyncio
from collections.abc import Callable

from ketch.engine.events import Notice
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError
from ketch.features.cron import wording
from ketch.features.cron.scheduler import Scheduler
from ketch.features.cron.timetable import Timetable
from ketch.text import counted, well_formed

_TOLD_AT_ONCE = 3
Teller = Callable[[Notice], None]


async def serve(runtime: Runtime, tell: Teller, closing: "asyncio.Future[None]") -> None:
    try:
        timetable = await Timetable.open(runtime.database, runtime.config.paths)
        async with timetable.bell() as bell:
            scheduler = Scheduler(timetable, bell)
            closing.add_done_callback(lambda _: scheduler.stop())
            await _Host(timetable, scheduler, tell).run()
    except (KetchError, OSError) as error:
        tell(_complaint(error))


class _Host:
    def __init__(self, timetable: Timetable, scheduler: Scheduler, tell: Teller) -> None:
        self._timetable = timetable
        self._scheduler = scheduler
        self._tell = tell
        self._told_up_to = timetable.clock()

    async def run(self) -> None:
        was_failing = False
        async for _ in self._scheduler.wakings():
            try:
                await self._scheduler.start_due()
                await self._tell_news()
                was_failing = False
            except (KetchError, OSError) as error:
                if not was_failing:
                    self._tell(_complaint(error))
                was_failing = True

    async def _tell_news(self) -> None:
        """Of this project's runs, and of those that it started for any other."""
        project = self._timetable.paths.project
        started = await self._scheduler.take_ended()
        own = await self._timetable.news(project, self._told_up_to)
        self._told_up_to = max([self._told_up_to, *(run.ended or 0 for run in own)])
        news = [*own, *(run for run in started if run.project != str(project))]
        if not news:
            return
        await self._timetable.mark_told(news)
        if earlier := news[:-_TOLD_AT_ONCE]:
            failed = sum(run.outcome != "done" for run in earlier)
            count = counted(len(earlier), "earlier scheduled run")
            text = f"{count} ended, {failed} of them badly. See `ketch cron logs`."
            self._tell(Notice(text, "warning" if failed else "info"))
        for run in news[-_TOLD_AT_ONCE:]:
            self._tell(Notice(wording.notice(run), "info" if run.outcome == "done" else "warning"))


def _complaint(error: Exception) -> Notice:
    return Notice(well_formed(f"Scheduled jobs cannot run here: {error}"), "warning")
