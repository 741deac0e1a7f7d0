"""Every change to a memory. Each is made under a lock, to the file as it is then. It blocks."""

import logging
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ketch.engine.runtime import Lesson
from ketch.engine.secrets import Secrets
from ketch.errors import UsageError
from ketch.features.memory import entries, files
from ketch.features.memory.entries import MAX_FACT_CHARACTERS, MAX_FACTS, Entry, Kind
from ketch.features.memory.files import Change
from ketch.features.memory.journal import Journal, Record
from ketch.features.memory.places import Place, Scope
from ketch.features.memory.store import Store

log = logging.getLogger(__name__)
MAX_LABELS = 20
_MAX_LABEL_CHARACTERS = 80


class Draft(msgspec.Struct, frozen=True, kw_only=True):
    """What someone wants remembered."""

    name: str
    description: str = ""
    type: Kind | None = None
    scope: Scope | None = None
    tags: list[str] = []
    concepts: list[str] = []
    facts: list[str] = []
    # Facts of that entry which no longer hold.
    outdated: list[str] = []


class Editor:
    def __init__(self, store: Store, secrets: Secrets) -> None:
        self.store = store
        self._secrets = secrets
        self._journal = Journal(store.config.paths.project_home() / "memory-undo")

    def checked(self, draft: Draft) -> Draft:
        facts = self._lines(draft.facts, MAX_FACT_CHARACTERS)
        tags, concepts = (self._labels(each) for each in (draft.tags, draft.concepts))
        description = "".join(self._lines([draft.description], MAX_FACT_CHARACTERS))
        self._lines([draft.name], MAX_FACT_CHARACTERS)
        name = entries.as_name(draft.name)
        if not files.is_entry(f"{name}.md"):
            raise UsageError(f"A memory cannot be named {name}.")
        return replace(
            draft, name=name, description=description, tags=tags, concepts=concepts, facts=facts
        )

    def usable(self, drafts: Sequence[Draft]) -> list[Draft]:
        """Of a model's. One with a secret, or without facts, costs only itself."""
        usable = []
        for draft in drafts:
            try:
                usable.append(self.checked(draft))
            except UsageError as error:
                log.info("A memory was left out: %s", error)
        return [draft for draft in usable if draft.facts]

    def target(self, draft: Draft) -> tuple[Place, Path]:
        """The file that has its name, or else a new one."""
        found = self.store.locate(draft.name, draft.scope)
        place = found[0] if found else self.store.place_for(draft.scope)
        return found or (place, place.folder / f"{draft.name}.md")

    def add(
        self, drafts: Sequence[Draft], cause: str = "", lessons: Sequence[Lesson] = ()
    ) -> list[tuple[Entry, list[str]]]:
        """Each entry that changed, with its new facts. One that exists keeps those that it has."""
        drafts = list(map(self.checked, drafts))
        targets = list(map(self.target, drafts))
        results: dict[Path, tuple[Entry, list[str]]] = {}
        with files.locked([place for place, _ in targets]):
            for draft, (place, path) in zip(drafts, targets, strict=True):
                stored = files.load(place, path)
                earlier = stored.entry if stored else Entry(name=draft.name, scope=place.scope)
                entry = merged(results.get(path, (earlier,))[0], draft)
                if replace(entry, updated_at=earlier.updated_at) != earlier:
                    results[path] = (entry, [f for f in entry.facts if f not in earlier.facts])
            changes = [files.planned(path, entry) for path, (entry, _) in results.items()]
            self.commit(changes, cause, lessons)
        return list(results.values())

    def replace_fact(self, name: str, scope: Scope | None, old: str, fact: str | None) -> None:
        """Without a new one, it is deleted."""
        new = [] if fact is None else self._lines([fact], MAX_FACT_CHARACTERS)
        if fact is not None and not new:
            raise UsageError("Give the new text as fact.")
        place, path = self.store.require(name, scope)
        with files.locked([place]):
            stored = files.load(place, path)
            if stored is None:
                raise UsageError(f"The memory {name} has just been deleted.")
            changed = _with_fact_replaced(stored.entry, old, new)
            self.commit([files.planned(path, changed)], "change of a fact")

    def delete(self, name: str, scope: Scope | None = None) -> Path:
        """A broken one too."""
        place, path = self.store.require(name, scope)
        with files.locked([place]):
            self.commit([files.planned(path, None)], "deletion")
        return path

    def undo(self, cause: str = "") -> tuple[Record, list[Change]]:
        with files.locked([place for place in self.store.places if place.folder.is_dir()]):
            return self._journal.undo(cause)

    def commit(self, changes: list[Change], cause: str, lessons: Sequence[Lesson] = ()) -> None:
        """Under the lock. With a cause, it can be undone, and so can the lessons."""
        if cause and (changes or lessons):
            self._journal.add(Record(cause, changes, lessons=list(lessons)))
        files.apply(changes)

    def _labels(self, labels: list[str]) -> list[str]:
        return self._lines(labels, _MAX_LABEL_CHARACTERS)[:MAX_LABELS]

    def _lines(self, texts: list[str], limit: int) -> list[str]:
        lines = [line for line in dict.fromkeys(map(entries.as_line, texts)) if line]
        for text in [*texts, *lines]:
            if self._secrets.is_any_in(text):
                raise UsageError("Not saved: it holds a secret. Say where that is kept instead.")
        if any(len(line) > limit for line in lines):
            raise UsageError(f"Not saved: one part is over {limit:,} characters. Shorten it.")
        return lines


def _with_fact_replaced(entry: Entry, old: str, new: list[str]) -> Entry | None:
    """None if nothing is left of it."""
    if old not in entry.facts:
        raise UsageError(f"{entry.name} no longer has that fact. Read it again.")
    at = entry.facts.index(old)
    facts = [*entry.facts[:at], *new, *entry.facts[at + 1 :]]
    is_empty = not facts and not entry.notes
    return None if is_empty else replace(entry, facts=facts, updated_at=entries.now())


def merged(entry: Entry, draft: Draft) -> Entry:
    facts = [fact for fact in entry.facts if fact not in draft.outdated or not draft.facts]
    known = {fact.casefold().rstrip(".") for fact in facts}
    facts += [fact for fact in draft.facts if fact.casefold().rstrip(".") not in known]
    if not (facts or entry.notes):
        raise UsageError("Give at least one fact.")
    if len(facts) > max(MAX_FACTS, len(entry.facts)):
        raise UsageError(f"{entry.name} is full, at {MAX_FACTS} facts. Start another memory.")
    return replace(
        entry,
        description=draft.description or entry.description,
        type=draft.type or entry.type,
        tags=list(dict.fromkeys([*entry.tags, *draft.tags])),
        concepts=list(dict.fromkeys([*entry.concepts, *draft.concepts])),
        facts=facts,
        updated_at=entries.now(),
    )
