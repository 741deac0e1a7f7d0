"""A leading client's mail. It cannot be woken, so mail rides on the results of its calls."""

import asyncio
from contextlib import suppress
from itertools import takewhile

from ketch.engine.entries import Envelope, Note
from ketch.features.teams import overview
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.crew import Crew
from ketch.features.teams.inbox import as_plain_text

# One letter always fits. Claude Code takes a result of up to 25,000 tokens.
_CHARACTERS_A_RESULT = 40_000
_MORE = "More mail is waiting. Call wait_for_mail."


class Mailbox:
    def __init__(self, crew: Crew) -> None:
        self._crew = crew
        self._taking = asyncio.Lock()
        # Out of the books, for a call that may be cancelled before it returns them.
        self._in_hand: list[str] = []

    async def wait(self, seconds: float) -> None:
        """Until there is mail worth a look, or nobody is left to send any."""
        me = self._crew.id

        def is_over(books: Books) -> bool:
            at_hand = self._waiting(books)
            if self._in_hand or any(letter.wakes for letter, _ in at_hand):
                return True
            is_all = len(at_hand) == books.mail.count_waiting(me)
            return is_all and not books.has_agents_at_work(me)

        await self._crew.release_tasks(only_owned=False)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._crew.waiting.until(is_over)

    async def take(self) -> list[str]:
        await asyncio.shield(self._fetch())
        letters, self._in_hand = self._in_hand, []
        return letters

    async def standing(self) -> str:
        crew, paths = self._crew, self._crew.runtime.config.paths
        agents = await crew.desk.read(lambda books: overview.agents(books, crew.id, paths))
        states = [
            f"{each.id} is {each.status}{', not merged' if each.has_unmerged_work else ''}"
            for each in agents
            if each.has_unmerged_work or each.status not in ("complete", "shut down")
        ]
        return f"{'; '.join(states)}." if states else "No agent is at work."

    async def _fetch(self) -> None:
        me, runtime = self._crew.id, self._crew.runtime
        async with self._taking:
            waiting = await self._crew.desk.read(self._waiting)
            fitting = _fitting(waiting)
            if not fitting:
                return
            last = fitting[-1][0].position
            notes = [_as_note(*each) for each in fitting]
            self._crew.desk.with_next_entry(lambda books: books.mail.mark_delivered(me, last))
            await runtime.conversation.append(*notes)
            self._in_hand += [runtime.secrets.redact(note.text) for note in notes]
            if len(fitting) < len(waiting):
                self._in_hand.append(_MORE)

    def _waiting(self, books: Books) -> list[tuple[Letter, str]]:
        """Up to a handoff's result, which its call has yet to read, and must not find gone."""
        me = self._crew.id
        letters = takewhile(lambda letter: not letter.call_id, books.mail.waiting(me))
        return [(letter, books.name_of(letter.sender, me)) for letter in letters]


def _fitting(letters: list[tuple[Letter, str]]) -> list[tuple[Letter, str]]:
    size = 0
    for count, (letter, _) in enumerate(letters):
        size += len(letter.text)
        if count and size > _CHARACTERS_A_RESULT:
            return letters[:count]
    return letters


def _as_note(letter: Letter, sender: str) -> Note:
    kind = "" if letter.kind == "message" else f' type="{letter.kind}"'
    wrapped = f'<mail from="{sender}"{kind}>\n{as_plain_text(letter.text)}\n</mail>'
    return Note(wrapped, envelope=Envelope(sender, letter.kind, letter.summary))
