"""Tidy the memories: settle contradictions, merge duplicates, and promote what holds anywhere."""

import os
from pathlib import Path

import msgspec

from ketch.engine import consulting
from ketch.engine.tools import prose
from ketch.errors import KetchError, UsageError
from ketch.features.memory import answers, entries, files
from ketch.features.memory.answers import UnusableAnswerError
from ketch.features.memory.changing import Draft, Editor
from ketch.features.memory.entries import Entry
from ketch.features.memory.files import Stored
from ketch.features.memory.keeper import Keeper
from ketch.features.memory.places import Scope
from ketch.features.memory.staleness import Staleness
from ketch.features.memory.store import Store

CAUSE = "dream"


class _Named(msgspec.Struct, frozen=True):
    name: str
    scope: Scope


class _Answer(msgspec.Struct):
    write: list[Draft]
    delete: list[_Named]


class _Shown(msgspec.Struct):
    """What the model is given, and each file as it was then."""

    rows: list[str] = []
    stored: dict[_Named, Stored] = {}
    contents: dict[Path, bytes | None] = {}
    left_out: int = 0


async def dream(keeper: Keeper) -> tuple[str, int]:
    """The changes as a diff, and how many older memories there was no room for."""
    runtime, room = keeper.runtime, answers.room(keeper.runtime)
    shown = await keeper.with_store(lambda store: _gather(store, room))
    said = answers.what_was_said(runtime.conversation.entries, 0, room // 3)
    if not shown.rows and not said:
        raise UsageError("There are no memories to tidy.")
    memories = "\n".join(shown.rows) or "none"
    text = runtime.secrets.redact(
        f"Memories:\n{memories}\n\nSaid in this session:\n{said or 'nothing'}"
    )
    reply = await consulting.ask_small_model(runtime, prose(__file__, "dream.md"), text, CAUSE)
    answer = answers.decoded(reply, _Answer)
    diff = await keeper.with_store(
        lambda store: _apply(Editor(store, runtime.secrets), shown, answer)
    )
    return runtime.secrets.redact(diff), shown.left_out


def _gather(store: Store, room: int) -> _Shown:
    store.place_for("project")  # fails now if there is nowhere to save
    shown, staleness = _Shown(), Staleness(store)
    for listed in store.all(with_shadowed=True):
        if listed.place.is_committed:
            continue
        content = files.content_of(listed.path) if room > 0 else None
        stored = files.load(listed.place, listed.path) if content else None
        if stored is None:
            shown.left_out += 1
            continue
        entry = stored.entry
        fields = msgspec.structs.asdict(entry)
        fields["facts"] = [fact + staleness.remark(entry, fact) for fact in entry.facts]
        given = {key: value for key, value in fields.items() if value and key != "other_lines"}
        shown.rows.append(msgspec.json.encode(given).decode())
        shown.stored[_Named(entry.name, entry.scope)] = stored
        shown.contents[stored.path] = content
        room -= len(shown.rows[-1])
    return shown


def _apply(editor: Editor, shown: _Shown, answer: _Answer) -> str:
    try:
        wanted = _wanted(editor, shown, answer)
    except UsageError as error:
        raise UnusableAnswerError(error) from error
    with files.locked([place for place in editor.store.places if not place.is_committed]):
        changes = [files.planned(path, entry) for path, entry in wanted.items()]
        for change in changes:
            if change.before != shown.contents.get(Path(change.path)):
                name = Path(change.path).name
                raise KetchError(
                    f"{name} has changed meanwhile, so nothing was changed. Try again."
                )
        editor.commit(changes, CAUSE)
    return "\n".join(_diff(editor.store, shown, path, entry) for path, entry in wanted.items())


def _wanted(editor: Editor, shown: _Shown, answer: _Answer) -> dict[Path, Entry | None]:
    wanted: dict[Path, Entry | None] = {}
    names = [draft.name for draft in answer.write]
    if len({(draft.name, draft.scope or "project") for draft in answer.write}) < len(names):
        raise UsageError("it writes one memory twice")
    for named in answer.delete:
        if named not in shown.stored:
            raise UsageError(f"there is no {named.scope} memory {named.name} to delete")
        # The text below the front matter is the person's, and a model cannot carry it over.
        if not shown.stored[named].entry.notes or named.name in names:
            wanted[shown.stored[named].path] = None
    for draft in map(editor.checked, answer.write):
        scope = draft.scope or "project"
        place, stored = editor.store.place_for(scope), shown.stored.get(_Named(draft.name, scope))
        path = stored.path if stored else place.folder / f"{draft.name}.md"
        if not draft.facts or place.is_committed or (stored is None and os.path.lexists(path)):
            raise UsageError(f"{draft.name} has no facts, or is not among those that it was given")
        # One that moves to another scope takes along what the model did not repeat.
        namesakes = [each.entry for key, each in shown.stored.items() if key.name == draft.name]
        earlier = stored.entry if stored else next(iter(namesakes), Entry(name=draft.name))
        entry = msgspec.structs.replace(_rewritten(earlier, draft), scope=scope)
        wanted.pop(path, None)
        if stored is None or entry != stored.entry:
            wanted[path] = msgspec.structs.replace(entry, updated_at=entries.now())
    return wanted


def _rewritten(earlier: Entry, draft: Draft) -> Entry:
    return msgspec.structs.replace(
        earlier,
        description=draft.description or earlier.description,
        type=draft.type or earlier.type,
        tags=draft.tags or earlier.tags,
        concepts=draft.concepts or earlier.concepts,
        facts=[fact.partition(" [stale? ")[0] for fact in draft.facts],
    )


def _diff(store: Store, shown: _Shown, path: Path, after: Entry | None) -> str:
    """Of what it says, without its bookkeeping."""
    before = next((each.entry for each in shown.stored.values() if each.path == path), None)
    scope = next(place.scope for place in store.places if place.folder == path.parent)
    old, new = _statements(before), _statements(after)
    state = "new" if before is None else "deleted" if after is None else "changed"
    rows = [f"- {line}" for line in old if line not in new]
    rows += [f"+ {line}" for line in new if line not in old]
    return "\n".join([f"@@ {path.stem} ({scope}), {state} @@", *rows])


def _statements(entry: Entry | None) -> list[str]:
    if entry is None:
        return []
    about = [f"({entry.description})"] if entry.description else []
    return [*about, *entry.facts, *filter(None, entry.notes.split("\n"))]
