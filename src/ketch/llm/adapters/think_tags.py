"""Reasoning that a server leaves in the text, between <think> and </think>."""

from typing import Literal

from ketch.llm.messages import Block, Delta, Seal, Text, Thinking
from ketch.text import well_formed

_OPENING, _CLOSING = "<think>", "</think>"
_MAX_BLANKS_BEFORE_TAG = 1000


class Speech:
    """Gathers a reply's text and reasoning. Only a tag that opens the reply counts as one."""

    def __init__(self) -> None:
        self._said: list[Delta] = []
        self._held = ""
        self._place: Literal["start", "inside", "after", "text"] = "start"

    def __bool__(self) -> bool:
        return bool(self._said or self._held)

    def add(self, thinking: str | None, text: str | None) -> list[Delta]:
        deltas = [Delta("thinking", thinking or ""), *self._sorted(text or "")]
        deltas = [delta for delta in deltas if delta.text]
        self._said += deltas
        return deltas

    def flush(self) -> list[Delta]:
        """At the end: what was held back as it might have become a tag."""
        held, self._held = self._held, ""
        if not held:
            return []
        self._said.append(Delta("thinking" if self._place == "inside" else "text", held))
        return self._said[-1:]

    def blocks(self, seal: Seal) -> list[Block]:
        self.flush()
        thinking, text = self._joined("thinking"), self._joined("text")
        blocks: list[Block] = [Thinking(thinking, seal=seal)] if thinking or seal.fields else []
        return [*blocks, Text(text)] if text else blocks

    def _sorted(self, piece: str) -> list[Delta]:
        text, self._held = self._held + piece, ""
        if self._place == "start":
            if len(text) - len(text.lstrip()) > _MAX_BLANKS_BEFORE_TAG:
                self._place = "text"
            elif text.lstrip().startswith(_OPENING):
                self._place, text = "inside", text.lstrip().removeprefix(_OPENING)
            elif _OPENING.startswith(text.lstrip()):
                self._held = text
                return []
            else:
                self._place = "text"
        thought = ""
        if self._place == "inside":
            thought, closing, text = text.partition(_CLOSING)
            last_tag = thought[max(thought.rfind("<"), 0) :]
            if closing:
                self._place = "after"
            elif _CLOSING.startswith(last_tag):
                thought, self._held = thought.removesuffix(last_tag), last_tag
        if self._place == "after" and (text := text.lstrip()):
            self._place = "text"
        return [Delta("thinking", thought), Delta("text", text)]

    def _joined(self, kind: str) -> str:
        return well_formed("".join(delta.text for delta in self._said if delta.kind == kind))
