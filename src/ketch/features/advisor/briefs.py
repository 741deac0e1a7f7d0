"""What the advisor is given."""

from collections.abc import Iterator, Sequence
from typing import Literal

from ketch.engine.entries import CallResult, Entry, ModelReply, Note, UserInput
from ketch.engine.tools import Parameters
from ketch.errors import ToolError
from ketch.llm.messages import Message
from ketch.text import one_line

HISTORY_CHARACTERS = 16_000
DIFF_CHARACTERS = 60_000
_SAID_CHARACTERS = 4000
_FIELDS = {
    "plan": ("orientation_summary", "proposed_approach", "decision_needed", "context_notes"),
    "review": ("original_plan", "execution_summary", "outcome_artifacts", "confidence"),
}
_REQUIRED = {"plan": "proposed_approach", "review": "execution_summary"}


class Brief(Parameters, frozen=True):
    mode: Literal["plan", "review"]
    orientation_summary: str = ""
    proposed_approach: str = ""
    decision_needed: str = ""
    context_notes: str = ""
    original_plan: str = ""
    execution_summary: str = ""
    outcome_artifacts: str = ""
    confidence: str = ""

    def require_whole(self) -> None:
        if not getattr(self, _REQUIRED[self.mode]).strip():
            raise ToolError(f"mode {self.mode} takes {', '.join(_FIELDS[self.mode])}.")


def prompt_for(brief: Brief, earlier: Sequence[Entry], task: Sequence[Entry], diff: str) -> str:
    fields = {name: getattr(brief, name).strip() for name in _FIELDS[brief.mode]}
    written = [
        f"{name}: {_within(text, HISTORY_CHARACTERS)}" for name, text in fields.items() if text
    ]
    history = _within("\n".join(_lines(task)), HISTORY_CHARACTERS)
    before = "\n".join(_lines(earlier))[-HISTORY_CHARACTERS // 4 :]
    parts = [f"The agent asks for a {brief.mode}."]
    parts += [f"# Before this task\n{before}"] if before else []
    parts += [f"# Its history\n{history}", "\n".join(["# Its brief", *written])]
    if brief.mode == "review":
        parts.append(f"# What it has changed\n{_within(diff, DIFF_CHARACTERS) or 'No file.'}")
    return "\n\n".join(parts)


def _lines(entries: Sequence[Entry]) -> Iterator[str]:
    for entry in entries:
        match entry:
            case UserInput():
                yield f"Asked: {_within(Message('user', entry.blocks).text, _SAID_CHARACTERS)}"
            case Note() if entry.envelope is not None:
                yield _within(entry.text, _SAID_CHARACTERS)
            case ModelReply():
                message = Message("assistant", entry.blocks)
                if message.text.strip():
                    yield f"Said: {one_line(message.text, 400)}"
                yield from (
                    f"{call.name} {one_line(call.arguments, 200)}" for call in message.calls
                )
            case CallResult():
                # A command's verdict is at its end.
                ending = "Failed: " if entry.is_error else ""
                yield f"  {ending}{one_line(_within(entry.text, 600 if ending else 300), 700)}"


def _within(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return (
        f"{text[: most // 3]}\n[{len(text) - most:,} characters left out]\n{text[-2 * most // 3 :]}"
    )
