"""Put a session's mail into its very next request, once and in order."""

import re
from itertools import takewhile

from ketch.engine.conversation import OUTCOME_UNKNOWN
from ketch.engine.entries import Envelope, Note
from ketch.engine.replay import mail_event
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError, StorageError
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.desk import Desk
from ketch.features.teams.git.own_tree import OwnTree

_BRINGING_FILES = ("task_assignment", "merge_problem", "join_response")
GO_ON = "Go on from where you were."


class Inbox:
    def __init__(self, runtime: Runtime, desk: Desk, own_tree: OwnTree | None) -> None:
        self._runtime = runtime
        self._desk = desk
        self._own_tree = own_tree
        self._me = runtime.conversation.id

    async def deliver(self) -> None:
        conversation = self._runtime.conversation
        while letters := await self._desk.read(self._waiting):
            await self._take_in(letters)
        parts = conversation.view.parts
        if parts and parts[-1].message.role == "assistant":  # which no provider takes
            await conversation.append(Note(GO_ON))

    async def deliver_in_mid_call(self) -> None:
        """For a program that is at work: nothing that would change the files under its hands."""
        waiting = await self._desk.read(self._waiting)
        letters = list(takewhile(lambda each: _suits_mid_call(each[0]), waiting))
        if any(letter.wakes for letter, _ in letters):
            await self._take_in(letters)

    async def _take_in(self, letters: list[tuple[Letter, str]]) -> None:
        notes = [await self._as_note(*each) for each in letters if self._is_news(each[0])]
        self._mark_delivered(letters[-1][0].position)
        await self._runtime.conversation.append(*notes)
        for note in notes:
            assert note.envelope is not None
            self._runtime.bus.emit(mail_event(note.envelope, note.text))

    def _waiting(self, books: Books) -> list[tuple[Letter, str]]:
        letters = books.mail.waiting(self._me)
        return [(letter, books.name_of(letter.sender, self._me)) for letter in letters]

    def _mark_delivered(self, last: int) -> None:
        self._desk.with_next_entry(lambda books: books.mail.mark_delivered(self._me, last))

    def _is_news(self, letter: Letter) -> bool:
        view = self._runtime.conversation.view
        return not letter.call_id or view.result_of(letter.call_id) in (None, OUTCOME_UNKNOWN)

    async def _as_note(self, letter: Letter, sender: str) -> Note:
        text = letter.text
        if self._own_tree and letter.kind in _BRINGING_FILES:
            me = await self._desk.read(lambda books: books.agents[self._me])
            try:
                news = await self._own_tree.bring_in(me, letter.commits)
            except StorageError:
                raise
            except KetchError as error:  # or this letter would hold up all later ones
                news = f"The team's changes could not be brought into your files: {error}"
            text = f"{text}\n{news}".strip()
        kind = "" if letter.kind == "message" else f' type="{letter.kind}"'
        wrapped = f'<mail from="{sender}"{kind}>\n{as_plain_text(text)}\n</mail>'
        return Note(wrapped, envelope=Envelope(sender, letter.kind, letter.summary))


def as_plain_text(text: str) -> str:
    """So that it can neither end its wrapper, nor pass for ketch's words or the user's."""
    return re.sub(r"(?i)<(?=\s*/?\s*(?:mail|note)\b)", "&lt;", text)


def _suits_mid_call(letter: Letter) -> bool:
    """The result of a call is left for that call to read."""
    return letter.kind not in _BRINGING_FILES and not letter.call_id
