"""What the conversation holds that the program has not had. The mark survives a crash."""

import asyncio

import msgspec

from ketch.engine.entries import Entry, ModelReply, Note, Rewind, UserInput, live_positions
from ketch.engine.profiles import Profile
from ketch.engine.runtime import Runtime
from ketch.engine.view import message_of
from ketch.llm.messages import Image, Message

_KEY = "external.given"
MAX_RECAP_CHARACTERS = 60_000
_GO_ON = "Go on from where you were."
# The first words of the topics of notes about ketch's own tools and prompt.
_OWN_TOPICS = ("setting", "guidance", "tools", "skills", "snippets", "instructions", "mode")
_MODE_NOTES = {
    "plan": "Plan mode: only read. When you know what to do, end your reply with the plan.",
    "deny": "Tools are off. Answer without calls.",
}
_MODE_LIFTED = "The earlier limit on tools is lifted."


class _Given(msgspec.Struct, frozen=True):
    """This is a stored format: only add to it."""

    thread: str = ""
    session_id: str | None = None
    # The entries before this position.
    until: int = 0
    mode_note: str = ""
    # The position at which the program's conversation began.
    since: int = 0


class Batch(msgspec.Struct, frozen=True):
    text: str
    images: list[Image]
    until: int
    mode_note: str


class Outbox:
    def __init__(self, runtime: Runtime, profile: Profile) -> None:
        self._runtime = runtime
        self._conversation = runtime.conversation
        self._provider = profile.provider
        self._first: Batch | None = None
        self._thread = ""
        self.has_begun = asyncio.Event()
        self._name_thread()
        self._conversation.rewind_listeners.append(self._name_thread)

    @property
    def thread(self) -> str:
        """It changes with an undo or a fork, which the program's own conversation cannot follow."""
        return self._thread

    @property
    def session_id(self) -> str | None:
        return self._given.session_id

    def counted_usd(self) -> float:
        entries = self._conversation.entries[self._given.since :] if self.session_id else []
        return sum(each.cost_usd or 0 for each in entries if isinstance(each, ModelReply))

    def has_news(self) -> bool:
        return any(map(_is_for_program, self._conversation.entries[self._given.until :]))

    def waiting(self) -> Batch:
        given, entries = self._given, self._conversation.entries
        live = [entries[at] for at in live_positions(entries) if at >= given.until]
        replies = [at for at, each in enumerate(live) if _is_spoken(each)]
        # One that starts anew in mid-conversation is told of what came before.
        cut = replies[-1] + 1 if replies and not given.until else 0
        messages = [message_of(each) for each in live[cut:] if _is_for_program(each)]
        texts = [_recap(live[:cut])] if cut else []
        mode_note = _MODE_NOTES.get(self._runtime.mode, "")
        if mode_note != given.mode_note:
            texts.append(f"<note>\n{mode_note or _MODE_LIFTED}\n</note>")
        texts += [message.text for message in messages if message] or [_GO_ON]
        images = [b for each in messages if each for b in each.blocks if isinstance(b, Image)]
        return Batch("\n\n".join(texts), images, len(entries), mode_note)

    def take_first(self) -> Batch:
        """What a turn begins with. It counts as given once that is confirmed."""
        self.has_begun.clear()
        self._first = self.waiting()
        return self._first

    async def confirm_first(self, session_id: str | None = None) -> None:
        given, first, self._first = self._given, self._first, None
        if first is not None:
            since = given.since if given.session_id else first.until
            given = _Given(self._thread, given.session_id, first.until, first.mode_note, since)
        await self._keep(msgspec.structs.replace(given, session_id=session_id or given.session_id))
        self.has_begun.set()

    async def mark_given(self, batch: Batch) -> None:
        given = msgspec.structs.replace(self._given, until=batch.until, mode_note=batch.mode_note)
        await self._keep(given)

    async def forget_session(self) -> None:
        await self._keep(_Given(self._thread))

    @property
    def _given(self) -> _Given:
        given = self._conversation.recall(_KEY, _Given)
        return given if given and given.thread == self._thread else _Given(self._thread)

    async def _keep(self, given: _Given) -> None:
        await self._conversation.remember(_KEY, given)

    def _name_thread(self) -> None:
        entries = self._conversation.entries
        rewinds = sum(isinstance(each, Rewind) and each.keep is not None for each in entries)
        self._thread = f"{self._provider} {self._conversation.id} {rewinds}"


def _is_for_program(entry: Entry) -> bool:
    if isinstance(entry, Note):
        return entry.topic.partition(" ")[0] not in _OWN_TOPICS
    return isinstance(entry, UserInput)


def _is_spoken(entry: Entry) -> bool:
    return isinstance(entry, ModelReply) and bool(entry.blocks)


def _recap(entries: list[Entry]) -> str:
    lines = []
    for entry in entries:
        if _is_for_program(entry) or _is_spoken(entry):
            message = message_of(entry) or Message("user", [])
            calls = [f"[{call.name} {call.arguments[:200]}]" for call in message.calls]
            who = "You" if message.role == "assistant" else "To you"
            lines.append(" ".join([f"{who}:", message.text, *calls]))
    told = "\n".join(lines)
    if len(told) > MAX_RECAP_CHARACTERS:
        half = MAX_RECAP_CHARACTERS // 2
        told = f"{told[:half]}\n[The middle is left out.]\n{told[-half:]}"
    return f"<earlier>\nThis conversation began before you were started:\n{told}\n</earlier>"
