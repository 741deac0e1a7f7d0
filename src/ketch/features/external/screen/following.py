"""Pass the journal on to the session: calls, tokens, and the conversation's id."""

import asyncio
from pathlib import Path

from ketch.features.external.program import Host
from ketch.features.external.screen.journal import Journal, Record
from ketch.features.external.screen.judging import Judge
from ketch.features.external.screen.spending import Meter


class Follower:
    def __init__(self, host: Host, journal: Journal, judge: Judge) -> None:
        self._host = host
        self._journal = journal
        self._judge = judge
        self._meter = Meter()
        self._transcript: Path | None = None
        self._one_at_a_time = asyncio.Lock()
        self.session_id: str | None = None
        # A turn's text is waiting, so a prompt that is taken now is a person's.
        self.is_text_waiting = False
        # How the latest turn ended, once it has.
        self.stop: Record | None = None

    async def catch_up(self) -> None:
        async with self._one_at_a_time:
            records = await asyncio.to_thread(self._journal.take)
            if records and records[-1].transcript_path:
                self._transcript = Path(records[-1].transcript_path)
            await self._count()  # first, so that a budget stops the next call
            for record in records:
                await self._take(record)

    def as_written(self, reply: str) -> str:
        """The Markdown of which the screen shows that rendering, if it is known."""
        written = (self.stop.last_assistant_message if self.stop else None) or ""
        letters = iter(written)
        is_same = all(each in letters for each in reply if each.isalnum())
        is_table = "┌" in reply  # whose wrapped cells put the letters out of order
        return written if written and (is_same or is_table) else reply

    async def _count(self) -> None:
        if self._transcript is not None:
            for charge in await asyncio.to_thread(self._meter.new_charges, self._transcript):
                assert charge.usage is not None
                await self._host.spend(charge.usage, None, charge.model)

    async def _take(self, record: Record) -> None:
        if record.hook_event_name == "UserPromptSubmit":
            self.session_id, self.stop = record.session_id, None
            if not self.is_text_waiting:
                await self._host.keep_session(record.session_id)
        elif record.hook_event_name in ("Stop", "StopFailure"):
            self.stop = record
        else:
            await self._judge.take(record)
