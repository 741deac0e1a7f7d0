"""Memories as text, for the model and for people."""

from collections.abc import Callable, Sequence

import msgspec

from ketch.features.memory.entries import Entry
from ketch.features.memory.files import Stored
from ketch.text import byte_length, one_line, well_formed

MAX_INDEX_LINES = 200
MAX_INDEX_BYTES = 25_000
# While all fit in this, each comes with its facts, which spares the calls that would read them.
_WHOLE_BYTES = 6000
_FACTS_WIDTH = 400
_HEADING = (
    "Your memory, newest first. It may be out of date, and the user's word comes first. Through "
    "Gateway, Memory reads one, or saves a correction or a lesson, and Recall searches."
)
_LEAN_HEADING = "Remember:"
_FOOTER_BYTES = 100


def index_of(newest: Sequence[Stored], total: int, lean_bytes: int | None = None) -> str:
    """With `lean_bytes`, for a small model, which has no tool to read more with."""
    entries = [each.entry for each in newest]
    rows = [line(entry, True, lean_bytes and lean_bytes // 2) for entry in entries]
    if lean_bytes is None and sum(map(byte_length, rows)) > _WHOLE_BYTES:
        rows = [line(entry, entry.type in ("feedback", "user")) for entry in entries]
    kept = [_HEADING if lean_bytes is None else _LEAN_HEADING]
    room = (lean_bytes or MAX_INDEX_BYTES - _FOOTER_BYTES) - len(kept[0])
    for row in rows[: MAX_INDEX_LINES - 2]:
        room -= byte_length(row) + 1
        if room < 0:
            break
        kept.append(row)
    is_cut = len(kept) - 1 < len(rows)
    if is_cut and lean_bytes is None:
        kept.append(f"[And about {total - len(kept) + 1} older ones.]")
    return "\n".join(kept)


def line(entry: Entry, has_facts: bool = False, width: int | None = _FACTS_WIDTH) -> str:
    """Facts that are wider than `width` lose their start, since the latest come last."""
    facts = " | ".join(filter(None, [" ".join(entry.notes.split()), *entry.facts]))
    if width is not None and len(facts) > width:
        facts = f"…{facts[-width:].partition(' ')[2]}"
    about = one_line(entry.description, 150)
    if has_facts or not about:
        about = ": ".join(filter(None, [about, facts]))
    return f"- {entry.name}{'' if entry.scope == 'project' else f' ({entry.scope})'}: {about}"


def whole(entry: Entry, remark_on: Callable[[str], str] = lambda _fact: "") -> str:
    heading = f"{entry.name} ({entry.scope}, {entry.updated_at[:10]}): {entry.description}"
    rows = [f"{at}. {fact}{remark_on(fact)}" for at, fact in enumerate(entry.facts)]
    notes = [entry.notes + remark_on(entry.notes)] if entry.notes else []
    return "\n".join([heading.removesuffix(": "), *rows, *notes])


def as_json(stored: Stored) -> dict[str, object]:
    fields = msgspec.structs.asdict(stored.entry)
    del fields["other_lines"]
    return fields | {"path": well_formed(str(stored.path))}
