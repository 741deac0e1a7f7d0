"""What the Context tool answers."""

import asyncio
import json
import re
from base64 import b64decode
from collections.abc import Sequence
from pathlib import Path

import ketch
from ketch.config import report
from ketch.engine.entries import Compacted, Entry, live_positions
from ketch.engine.runtime import Runtime
from ketch.engine.status import total_spend
from ketch.engine.tools import ToolResult
from ketch.engine.view import message_of
from ketch.errors import ToolError
from ketch.features.context import breakdown, quoting
from ketch.features.context.tool import CAP_BYTES, ContextParameters
from ketch.llm.messages import Image
from ketch.text import dollars, first_bytes, one_line

_MAX_HITS = 12
_MAX_SECTIONS = 3
_AROUND = 160
_FOOTER_BYTES = 200


async def answer(runtime: Runtime, given: ContextParameters) -> ToolResult:
    if given.scope == "recall" and given.ref is not None:
        entries, cap_bytes = runtime.conversation.entries, runtime.tools.cap(CAP_BYTES)
        return _by_ref(entries, given.ref, given.offset, cap_bytes)
    return ToolResult(await _text_for(runtime, given))


async def _text_for(runtime: Runtime, given: ContextParameters) -> str:
    if given.scope == "settings":
        rows = report.rows(runtime.config)
        return "\n".join(f"{row.key} = {json.dumps(row.value)} ({row.layer})" for row in rows)
    if given.scope == "budget":
        return _budget(runtime)
    if given.scope == "docs":
        return await asyncio.to_thread(_manual, given.query)
    entries = runtime.conversation.entries[:]
    if not given.query.strip():
        raise ToolError("recall needs a ref or a query.")
    held = {part.position for part in runtime.conversation.view.parts if not part.is_cleared}
    return await asyncio.to_thread(_search, entries, held, given.query)


def _budget(runtime: Runtime) -> str:
    view, settings = runtime.conversation.view, runtime.settings
    used, window = view.tokens(), runtime.endpoint.info.window
    left = f"{max(0, window - used):,} of {window:,} left" if window else "size unknown"
    shares = breakdown.in_words(breakdown.of(view, runtime.conversation.entries))
    rows = [f"Window: about {used:,} tokens used, {left}. Most: {shares}."]
    rows.append(
        f"This session has cost {dollars(total_spend(runtime.conversation.entries).cost_usd)}."
    )
    if settings.max_budget is not None:
        money = max(0, settings.max_budget - runtime.spend.known_cost_usd)
        rows.append(f"{dollars(money)} of this run's {dollars(settings.max_budget)} is left.")
    if settings.max_turns is not None:
        rows.append(f"Model calls left: {settings.max_turns - runtime.turn.model_calls}.")
    return "\n".join(rows)


def _text_of(entry: Entry) -> str:
    if isinstance(entry, Compacted):
        return entry.summary
    message = message_of(entry)
    return quoting.plain(message) if message else ""


def _by_ref(entries: Sequence[Entry], ref: int, offset: int, cap_bytes: int) -> ToolResult:
    text = _text_of(entries[ref]) if ref in live_positions(entries) else ""
    if not text:
        raise ToolError(f"There is nothing at ref {ref}. Search with a query instead.")
    page = first_bytes(text[offset:], cap_bytes - _FOOTER_BYTES)
    end = offset + len(page)
    footer = f"\n[Go on with offset={end}.]" if end < len(text) else ""
    images = _images_of(entries[ref]) if offset == 0 else []
    return ToolResult(page + footer or "(No more.)", images=images)


def _images_of(entry: Entry) -> list[bytes]:
    message = message_of(entry)
    blocks = message.blocks if message else []
    return [b64decode(block.base64) for block in blocks if isinstance(block, Image)]


def _search(entries: Sequence[Entry], held: set[int], query: str) -> str:
    """What holds most of the words comes first, and among equals the latest."""
    words = list(dict.fromkeys(query.lower().split()))
    hits = []
    for position in live_positions(entries):
        text = "" if position in held else _text_of(entries[position])
        lowered = text.lower()
        if found := [word for word in words if word in lowered]:
            whole = lowered.find(query.lower())
            at = whole if whole >= 0 else lowered.find(min(found, key=lowered.count))
            excerpt = one_line(text[max(0, at - _AROUND) : at + 2 * _AROUND], 3 * _AROUND)
            hits.append((len(found) + (whole >= 0), position, excerpt))
    best = sorted(hits, reverse=True)[:_MAX_HITS]
    rows = [f"ref {position}: {excerpt}" for _, position, excerpt in best]
    return "\n".join(rows) or "Nothing that has left the conversation holds those words."


def _manual(query: str) -> str:
    package = Path(ketch.__file__).parent
    # A wheel has a copy. A checkout has the pages themselves.
    folder = package / "manual" if (package / "manual").is_dir() else package.parents[1] / "docs"
    pages = {path.stem: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.md"))}
    if (name := query.strip().removesuffix(".md")) in pages:
        return pages[name]
    words = re.findall(r"\w{2,}", query.lower())
    sections = [(page, text) for page in pages for text in re.split(r"\n(?=## )", pages[page])]

    def score(section: tuple[str, str]) -> float:
        heading, _, body = " ".join(section).lower().partition("\n")
        return sum(3 * (word in heading) + min(body.count(word), 3) ** 0.5 for word in words)

    best = sorted(filter(score, sections), key=score, reverse=True)[:_MAX_SECTIONS]
    listing = f"Pages, each a query: {', '.join(pages)}."
    return "\n\n".join([*(f"From {page}:\n{text.strip()}" for page, text in best), listing])
