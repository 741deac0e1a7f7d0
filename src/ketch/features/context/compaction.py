"""What a summary replaces, and what stays word for word."""

from collections.abc import Collection, Sequence

import msgspec

from ketch.engine.entries import (
    Compacted,
    Entry,
    ModelReply,
    Note,
    UserInput,
    live_positions,
    turn_starts,
)
from ketch.engine.pins import key_of_text
from ketch.engine.view import Part, View, message_of
from ketch.features.context import clearing, quoting, rereads
from ketch.llm.messages import Text

# Of the window. With more, the next summary would be due at once.
_TAIL_SHARE = 0.25
_ATTACHED_SHARE = 0.15
_POINTERS = "Where a result below points to a read above that is gone, Read that file again."


class Compaction(msgspec.Struct, frozen=True):
    replaced: list[Part]
    kept: list[int]
    # Pinned replies and results. They are quoted, since a result cannot be sent without its call.
    quoted: list[str]
    tail_from: int | None
    # In bytes.
    freed: int
    has_pointers: bool

    def entry(self, summary: str, can_recall: bool) -> Compacted:
        way_back = " The Context tool recalls what it leaves out, by query." if can_recall else ""
        parts = [f"Your summary of the conversation's earlier part.{way_back}", summary]
        parts += [_POINTERS] if self.has_pointers else []
        parts += ["The user pinned these:", *self.quoted] if self.quoted else []
        return Compacted("\n\n".join(parts), self.kept, self.tail_from)


def plan(
    view: View, entries: Sequence[Entry], keep: int, window: int, pins: Collection[str]
) -> Compaction:
    window_bytes = window / view.tokens_per_byte
    start = _start_of_tail(view.parts, entries, keep, window_bytes * _TAIL_SHARE)
    older, tail = view.parts[:start], view.parts[start:]
    kept = _standing_notes(view.parts, entries)
    if tail or not _ends_with_answer(older):  # without its answer, it would read as a new one
        kept |= _current_request(older, entries, window_bytes * _ATTACHED_SHARE)
    pins = {*pins, *_beside_pinned(entries, pins)}
    pinned = [part for part in older if _is_pinned(part, pins)]
    kept |= {part.position for part in pinned if isinstance(entries[part.position], UserInput)}
    quoted = [
        _as_first_sent(entries[part.position]) for part in pinned if part.position not in kept
    ]
    quoted += _pinned_before(entries, older, pins)
    dropped = [part for part in older if part.position not in kept]
    is_only_a_summary = all(isinstance(entries[part.position], Compacted) for part in dropped)
    freed = 0 if is_only_a_summary else sum(p.size for p in dropped) - sum(map(len, quoted))
    positions = [part.position for part in older if part.position in kept]
    has_pointers = any(part.answer and rereads.points_above(part.answer.text) for part in tail)
    tail_from = tail[0].position if tail else None
    return Compaction(older, positions, quoted, tail_from, freed, has_pointers)


def _ends_with_answer(parts: list[Part]) -> bool:
    return bool(parts) and parts[-1].message.role == "assistant" and not parts[-1].message.calls


def _as_first_sent(entry: Entry) -> str:
    message = message_of(entry)
    return quoting.plain(message) if message else ""


def _beside_pinned(entries: Sequence[Entry], pins: Collection[str]) -> set[str]:
    messages = filter(None, map(message_of, entries)) if pins else ()
    return clearing.beside_pinned(messages, pins)


def _start_of_tail(parts: list[Part], entries: Sequence[Entry], keep: int, room: float) -> int:
    """It starts with a reply or a prompt, so that no result is parted from its call."""
    start, messages, role = len(parts), 0, ""
    for at in reversed(range(len(parts))):
        part = parts[at]
        messages += part.message.role != role
        role, room = part.message.role, room - part.size
        if messages > keep or room < 0 or isinstance(entries[part.position], Compacted):
            break
        if isinstance(entries[part.position], ModelReply | UserInput):
            start = at
    return start


def _standing_notes(parts: list[Part], entries: Sequence[Entry]) -> set[int]:
    notes = [(part.position, entries[part.position]) for part in parts]
    latest = {note.topic: at for at, note in notes if isinstance(note, Note) and note.topic}
    return set(latest.values())


def _current_request(older: list[Part], entries: Sequence[Entry], room: float) -> set[int]:
    """The turn's prompt and steers, and what came with the prompt, as far as there is room."""
    held = {part.position: part for part in older}
    began = max(turn_starts(entries), default=0)
    own = [at for at in sorted(held) if at > began and isinstance(entries[at], UserInput)]
    kept = set(own)
    for at in range(began, own[0] if own else began):
        if at in held and isinstance(entries[at], Note) and held[at].size <= room:
            kept.add(at)
            room -= held[at].size
    return kept


def _is_pinned(part: Part, pins: Collection[str]) -> bool:
    keys = [key_of_text(block.text) for block in part.message.blocks if isinstance(block, Text)]
    keys += [call.id for call in part.message.calls] + [part.answer.call_id if part.answer else ""]
    return bool(pins) and any(key in pins for key in keys)


def _pinned_before(entries: Sequence[Entry], older: list[Part], pins: Collection[str]) -> list[str]:
    """What an earlier summary quoted, or was pinned only after it had left the window."""
    if not pins or not older or not isinstance(entries[older[0].position], Compacted):
        return []
    in_view = {part.position for part in older}
    end = max(in_view)
    gone = (at for at in live_positions(entries) if at < end and at not in in_view)
    parts = [Part.of(at, message) for at in gone if (message := message_of(entries[at]))]
    return [quoting.plain(part.message) for part in parts if _is_pinned(part, pins)]
