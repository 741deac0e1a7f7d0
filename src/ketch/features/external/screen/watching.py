"""Wait for the screen to come to a state, answering its dialogs, and never for ever."""

import asyncio
import time
from collections.abc import Callable

from ketch.features.external.program import Host, ProgramError, Setup
from ketch.features.external.screen.answering import Answerer
from ketch.features.external.screen.following import Follower
from ketch.features.external.screen.reading import Reading
from ketch.features.external.screen.window import POLL_SECONDS, Window, excerpt

UNKNOWN_SECONDS = 15
_DRAFT_SECONDS = 3


class Watcher:
    def __init__(
        self, setup: Setup, host: Host, window: Window, follower: Follower, answerer: Answerer
    ) -> None:
        self._host = host
        self._window = window
        self._follower = follower
        self._answerer = answerer
        self._silence_seconds = setup.silence_seconds

    async def until(self, condition: Callable[[Reading], bool]) -> Reading:
        """Only what two looks agree on counts, since one may catch it half drawn."""
        before: Reading | None = None
        changed_at = known_at = time.monotonic()
        has_warned = False
        while True:
            await self._follower.catch_up()
            seen, now = await self._window.look(), time.monotonic()
            if before is not None and _agree(before, seen):
                if seen.dialog is not None:
                    await self._follower.catch_up()
                    await self._answerer.answer(seen)
                    before, changed_at, known_at = None, time.monotonic(), time.monotonic()
                    continue
                if condition(seen):
                    return seen
            if before is None or seen.text != before.text:
                changed_at = now
            # A blank one has yet to start, and a person may have opened one of its menus.
            if seen.state != "unknown" or not seen.text or self._window.is_watched:
                known_at = now
            # A draft holds back both a turn's text and Claude Code's own dialogs.
            if seen.has_draft and self._window.is_watched:
                changed_at = now
            elif seen.has_draft and now - changed_at > _DRAFT_SECONDS and not has_warned:
                has_warned = True
                advice = f"Send or clear it: {self._window.joining}"
                self._host.warn(f"Claude Code waits behind text left in its prompt. {advice}")
            self._require_life(seen, now - known_at, now - changed_at)
            before = seen
            await asyncio.sleep(POLL_SECONDS)

    def _require_life(self, seen: Reading, unknown_for: float, unchanged_for: float) -> None:
        if seen.error and seen.conversation is None and not self._window.is_watched:
            problem = seen.error
        elif unknown_for > min(UNKNOWN_SECONDS, self._silence_seconds):
            problem = "ketch does not know this screen of Claude Code."
        elif unchanged_for > self._silence_seconds:
            problem = f"Claude Code's screen has not changed for {self._silence_seconds:g} s."
        else:
            return
        raise ProgramError(f"{problem} It showed:\n{excerpt(seen)}")


def _agree(before: Reading, seen: Reading) -> bool:
    facts = [(each.state, each.dialog, each.reply, each.has_draft) for each in (before, seen)]
    return facts[0] == facts[1]
