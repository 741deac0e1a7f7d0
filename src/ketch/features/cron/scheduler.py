"""Start what is due, and follow those runs to their ends."""

import asyncio
import math
from collections.abc import AsyncGenerator
from contextlib import aclosing

from msgspec.structs import replace

from ketch.features.cron import launching
from ketch.features.cron.records import Run
from ketch.features.cron.timetable import Outlook, Timetable
from ketch.features.teams.bells import Bell

# Timers stand still while a machine sleeps, and know nothing of a clock that is set.
_LONGEST_WAIT_SECONDS = 30
# A run that is killed rings no bell.
_WAIT_WHILE_RUNNING_SECONDS = 2


class Scheduler:
    def __init__(self, timetable: Timetable, bell: Bell) -> None:
        self._timetable = timetable
        self._bell = bell
        self._timer: asyncio.TimerHandle | None = None
        self._is_stopping = False
        # The sessions of the runs that it has started, and not yet seen end.
        self.following: list[str] = []

    def stop(self) -> None:
        """Not by cancelling, which could lose a firing between its claim and its start."""
        self._is_stopping = True
        self._bell.ring()

    async def wakings(self) -> AsyncGenerator[None]:
        """Once at the start, and then whenever there may be something to do."""
        try:
            async with aclosing(self._bell.rings()) as rings:
                async for _ in rings:
                    if self._is_stopping:
                        return
                    yield
        finally:
            self._wake_in(None)

    async def start_due(self, due_by: float = math.inf) -> list[Run]:
        timetable, started = self._timetable, []
        self._wake_in(_LONGEST_WAIT_SECONDS)  # in case this fails
        outlook = await timetable.outlook()
        if outlook.has_work:
            while not self._is_stopping and (claim := await timetable.claim_next(due_by)):
                self.following.append(claim.run.session_id)
                started.append(claim.run)
                try:
                    await launching.launch(timetable.paths, claim)
                except OSError as error:
                    cause = f"It could not start: {error}."
                    await timetable.end(replace(claim.run, outcome="failed", error=cause))
            outlook = await timetable.outlook()
        self._wake_in(self._time_to_wait(outlook))
        return started

    async def take_ended(self) -> list[Run]:
        """Of the runs that it has started, each once."""
        ended = []
        for session_id in list(self.following):
            run = await self._timetable.run_of(session_id)
            if run is None or run.ended is not None:
                self.following.remove(session_id)
                ended += [run] if run else []
        return ended

    def _time_to_wait(self, outlook: Outlook) -> float | None:
        if set(self.following) - {run.session_id for run in outlook.running}:
            return 0
        now = self._timetable.clock()
        if outlook.running:
            later = [job.due - now for job in outlook.jobs if job.due > now]
            return min([*later, _WAIT_WHILE_RUNNING_SECONDS])
        if outlook.jobs:
            return min([*(job.due - now for job in outlook.jobs), _LONGEST_WAIT_SECONDS])
        return None

    def _wake_in(self, seconds: float | None) -> None:
        if self._timer is not None:
            self._timer.cancel()
        if seconds is not None:
            self._timer = asyncio.get_running_loop().call_later(seconds, self._bell.ring)
