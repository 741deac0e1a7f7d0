"""Answer a Read of what the model already has with a pointer, or with what has changed."""

import asyncio
import re
from collections.abc import Collection

import msgspec

from ketch.engine.runtime import Runtime
from ketch.engine.tools import Invocation, ToolResult
from ketch.text import well_formed

_SMALLEST_BYTES = 400
_LARGEST_DIFF_SHARE = 0.4
_UNCHANGED = "[Unchanged since you last read all of it, above. Ask again for the text.]"
_SAME_PAGE = "[Unchanged in the lines that this same Read last gave. Ask again for the text.]"
_CHANGED = "[Changed only like this since you read all of it, above. Ask again for the text.]"


class Known(msgspec.Struct, frozen=True, array_like=True):
    # The read that gave the whole text, and then the latest diff against it, if there is one.
    calls: list[str]
    # Of the text that they add up to.
    digest: str


class Rereads:
    def __init__(self, runtime: Runtime) -> None:
        self._conversation = runtime.conversation
        self._just_shortened: set[str] = set()
        self._leans_on: dict[str, list[str]] = {}

    def needed_by(self, call_ids: Collection[str]) -> set[str]:
        """The earlier results without which these make no sense."""
        return {base for call_id in call_ids for base in self._leans_on.get(call_id, [])}

    async def shorten(self, call: Invocation, result: ToolResult) -> ToolResult:
        if call.tool.name != "Read":
            self._just_shortened.clear()
            return result
        given = call.arguments
        key = well_formed(f"context.read:{call.access.reads[0]}:{given.offset}:{given.limit}")
        if result.is_error or result.images or len(result.text) < _SMALLEST_BYTES:
            # This is the last read now, and a pointer would be taken to mean it.
            if self._conversation.recall(key, Known) is not None:
                await self._conversation.remember(key, None)
            return result
        import hashlib

        digest = hashlib.sha256(result.text.encode("utf-8", "replace")).hexdigest()[:24]
        text, known = result.text, Known([call.id], digest)
        earlier = None if key in self._just_shortened else self._conversation.recall(key, Known)
        self._just_shortened.discard(key)
        if earlier is not None and (short := await self._short(call, text, digest, earlier)):
            text, known = short
            self._just_shortened.add(key)
            self._leans_on[call.id] = known.calls

        async def on_delivered() -> None:
            await self._conversation.remember(key, known)
            if result.on_delivered is not None:
                await result.on_delivered()

        return msgspec.structs.replace(result, text=text, on_delivered=on_delivered)

    async def _short(
        self, call: Invocation, text: str, digest: str, earlier: Known
    ) -> tuple[str, Known] | None:
        held = [self._conversation.view.result_of(call_id) for call_id in earlier.calls]
        if earlier.digest == digest and None not in held:
            return _pointer(text), earlier
        if held[0] is None or _is_numbered(text) or _is_numbered(held[0]):
            return None
        diff = await asyncio.to_thread(_exact_diff, held[0], text)
        return (f"{_CHANGED}\n{diff}", Known([earlier.calls[0], call.id], digest)) if diff else None


def points_above(text: str) -> bool:
    return text.startswith(("[Unchanged ", _CHANGED))


def _pointer(text: str) -> str:
    """A page says nothing of the rest of its file, which may have changed."""
    return _SAME_PAGE if _is_numbered(text) else _UNCHANGED


def _is_numbered(text: str) -> bool:
    """Such a page has its own line numbers, which those of a diff would contradict."""
    return re.search(r"(?m)^ *\d+\t|^\[Page |with NotebookEdit\.]$", text[:400]) is not None


def _exact_diff(before: str, after: str) -> str | None:
    """None if it would save little, or leave something out."""
    from ketch.engine import diffs

    rows = diffs.unified("", before, after).split("\n")[2:]
    is_cut = len(rows) >= diffs.MAX_LINES - 2 or any(row.endswith(diffs.CUT) for row in rows)
    has_new_endings = ("\r" in before, before[-1:] == "\n") != ("\r" in after, after[-1:] == "\n")
    diff = "\n".join(rows)
    is_small = len(diff) <= len(after) * _LARGEST_DIFF_SHARE
    return diff if is_small and not is_cut and not has_new_endings else None
