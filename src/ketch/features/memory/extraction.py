"""Have the small model pick out what is worth remembering from what was said."""

import logging
from typing import get_args

import msgspec

from ketch.engine import consulting
from ketch.engine.entries import Rewind
from ketch.engine.events import Notice
from ketch.engine.runtime import Category, Lesson
from ketch.engine.tools import prose
from ketch.errors import KetchError
from ketch.features.memory import answers, showing
from ketch.features.memory.changing import Draft, Editor
from ketch.features.memory.feature import EXTRACTED_KEY, extracted_until
from ketch.features.memory.keeper import Keeper
from ketch.features.memory.store import Store
from ketch.text import one_line

log = logging.getLogger(__name__)
MAX_FOUND = 10
_RELATED = 12


class _Instinct(msgspec.Struct):
    pattern: str
    response: str
    # A model may make one up.
    category: str = ""

    def as_lesson(self) -> Lesson:
        known = (each for each in get_args(Category) if each == self.category)
        return Lesson(self.pattern, self.response, next(known, "convention"))


class _Answer(msgspec.Struct):
    memories: list[Draft]
    instincts: list[_Instinct] = []


async def in_background(keeper: Keeper, end: int) -> None:
    runtime = keeper.runtime
    try:
        if saved := await extract(keeper, end):
            runtime.bus.emit(Notice(saved))
    except KetchError as error:
        runtime.warn(f"No memories were extracted. {error}")
    except Exception:
        log.exception("Extracting memories failed")


async def extract(keeper: Keeper, end: int) -> str:
    """From what was said since the last time. Gives what to show of it."""
    runtime, room = keeper.runtime, answers.room(keeper.runtime)
    start = extracted_until(runtime.conversation.entries)
    said = answers.what_was_said(runtime.conversation.entries[:end], start, room // 2)
    if not said:
        return ""
    related = await keeper.with_store(lambda store: _related(store, said))
    agent = f"The agent: {runtime.persona.name}\n\n" if runtime.persona.folder else ""
    known = f"Remembered already:\n{related[: room // 2]}"
    text = runtime.secrets.redact(f"{agent}{known}\n\nSaid:\n{said}")
    reply = await consulting.ask_small_model(
        runtime, prose(__file__, "extract.md"), text, "memory", is_quiet=True
    )
    found = answers.decoded(reply, _Answer)
    if any(isinstance(entry, Rewind) for entry in runtime.conversation.entries[end:]):
        return ""  # some of what it read has been taken back
    lessons = [each.as_lesson() for each in found.instincts[:MAX_FOUND]]
    learned = [each for learn in runtime.seams.learners for each in await learn(lessons)]
    rows = await keeper.with_store(
        lambda store: _save(Editor(store, runtime.secrets), found.memories, learned)
    )
    await runtime.conversation.remember(EXTRACTED_KEY, end)
    return "\n".join(["Remembered (/memory undo takes it back):", *rows]) if rows else ""


def _related(store: Store, said: str) -> str:
    store.place_for("project")  # fails now if there is nowhere to save
    return "\n".join(showing.whole(each.entry) for each in store.search(said)[:_RELATED]) or "none"


def _save(editor: Editor, memories: list[Draft], learned: list[Lesson]) -> list[str]:
    drafts = editor.usable(memories[:MAX_FOUND])
    if not any(place.scope == "agent" for place in editor.store.places):
        drafts = [draft for draft in drafts if draft.scope != "agent"]
    # The project's own files are not changed unasked.
    own = [draft for draft in drafts if not editor.target(draft)[0].is_committed]
    return [
        f"- {entry.name}: {one_line(' '.join(new) or entry.description, 300)}"
        for entry, new in editor.add(own, "extraction", learned)
    ]
