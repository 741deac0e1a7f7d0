"""A stored session, as people and programs read it."""

import re
from typing import Any

import msgspec

from ketch.engine import entries
from ketch.engine.entries import CallResult, Compacted, Entry, ModelReply, Note, UserInput
from ketch.engine.status import total_spend
from ketch.engine.turn import Spend
from ketch.llm.messages import Image, Message
from ketch.store.ledger import Ledger, SessionRecord, StoredEntry

EXPORT_VERSION = 1


class Transcript(msgspec.Struct, frozen=True):
    record: SessionRecord
    stored: list[StoredEntry]
    entries: list[Entry]

    @classmethod
    async def load(cls, ledger: Ledger, record: SessionRecord) -> "Transcript":
        stored = await ledger.entries(record.id)
        return cls(record, stored, [entries.decode(entry.body) for entry in stored])

    def spend(self) -> Spend:
        return total_spend(self.entries)

    def export(self) -> dict[str, Any]:
        spend = self.spend()
        return {
            "version": EXPORT_VERSION,
            **msgspec.structs.asdict(self.record),
            "usage": spend.usage,
            "total_cost_usd": spend.cost_usd,
            "entries": [
                {"id": stored.id, "created": stored.created, **msgspec.json.decode(stored.body)}
                for stored in self.stored
            ],
        }

    def markdown(self, result_lines: int | None = None) -> str:
        """The conversation. With `result_lines`, results are shortened and notes left out."""
        parts = [f"# {self.record.title}"]
        for entry in entries.live_entries(self.entries):
            match entry:
                case UserInput():
                    parts += ["## You", Message("user", entry.blocks).text]
                    parts += [f"[{b.media_type}]" for b in entry.blocks if isinstance(b, Image)]
                case ModelReply():
                    message = Message("assistant", entry.blocks)
                    parts += ["## ketch", message.text] if message.text else []
                    parts += [
                        f"**{call.name}**\n{_fenced(call.arguments)}" for call in message.calls
                    ]
                case CallResult():
                    parts += ["Failed:"] if entry.is_error else []
                    parts.append(_fenced(_shortened(entry.diff or entry.text, result_lines)))
                case Compacted():
                    parts += ["## Summary, sent in place of what came before", entry.summary]
                case Note() if result_lines is None:
                    parts.append("> " + entry.text.replace("\n", "\n> "))
        return "\n\n".join(parts)

    def plain_text(self) -> str:
        """Only what was said."""
        parts = []
        for entry in entries.live_entries(self.entries):
            if isinstance(entry, UserInput | ModelReply):
                speaker = "You" if isinstance(entry, UserInput) else "ketch"
                text = Message("user", entry.blocks).text
                parts += [f"{speaker}: {text}"] if text else []
        return "\n\n".join(parts)


def _shortened(text: str, limit: int | None) -> str:
    lines = text.rstrip("\n").split("\n")
    if limit is not None and len(lines) > limit:
        lines = [*lines[:limit], f"[{len(lines) - limit} more lines]"]
    return "\n".join(lines)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}\n{text}\n{fence}"
