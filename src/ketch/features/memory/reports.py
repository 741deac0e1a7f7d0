"""Memories for a person to read."""

from collections.abc import Sequence
from functools import partial

from ketch.features.memory import showing
from ketch.features.memory.files import Stored
from ketch.features.memory.staleness import Staleness
from ketch.features.memory.store import Store
from ketch.text import columns, one_line, well_formed


def table(found: Sequence[Stored]) -> str:
    if not found:
        return "No memories."
    rows = [["Name", "Scope", "Updated", "About"]]
    for entry in (each.entry for each in found):
        about = entry.description or " ".join([*entry.facts, entry.notes])
        rows.append([entry.name, entry.scope, entry.updated_at[:10], one_line(about, 70)])
    return columns(rows, left=4)


def in_full(store: Store, stored: Stored) -> str:
    text = showing.whole(stored.entry, partial(Staleness(store).remark, stored.entry))
    return well_formed(f"{text}\n\n{stored.path}")
