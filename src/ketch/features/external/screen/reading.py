"""From a capture of the screen to what Claude Code is doing, and what it said last."""

from itertools import takewhile
from typing import Literal

import msgspec

from ketch.features.external.screen import dialogs, lines
from ketch.features.external.screen.dialogs import Dialog
from ketch.features.external.screen.lines import Line
from ketch.features.external.screen.patterns import TABLE, EntryKind, advice_for

State = Literal["processing", "waiting_user_answer", "completed", "idle", "error", "unknown"]
# An entry's mark and a space, and as much before each of its other lines.
_INDENT = 2


class Reading(msgspec.Struct, frozen=True):
    state: State
    # All that was captured, without colours.
    text: str
    # The part above the prompt box. None if there is no box.
    conversation: str | None = None
    # The last since the last prompt.
    reply: str = ""
    error: str = ""
    dialog: Dialog | None = None
    # Something is typed in the box.
    has_draft: bool = False
    was_interrupted: bool = False

    @property
    def takes_text(self) -> bool:
        return self.conversation is not None and not self.has_draft


class _Entry(msgspec.Struct, frozen=True):
    kind: EntryKind
    lines: list[Line]

    @property
    def note(self) -> str:
        """What Claude Code has put under it last, such as a call's result."""
        starts = [at for at, line in enumerate(self.lines) if _is_result(line)]
        rows = [line.text for line in self.lines[starts[-1] :]] if starts else []
        return " ".join(TABLE.notes.result.sub("", "\n".join(rows)).split())

    @property
    def is_call(self) -> bool:
        return any(map(_is_result, takewhile(lambda line: line.text, self.lines)))

    def said(self, width: int) -> str:
        own = [self.lines[0], *takewhile(lambda line: not _is_note(line), self.lines[1:])]
        return lines.unwrapped([line.text[_INDENT:] for line in own], width - _INDENT)


def read(captured: str) -> Reading:
    shown = lines.parse(captured)
    rows = [line.text for line in shown]
    text = "\n".join(rows)
    rules = [at for at, row in enumerate(rows) if TABLE.rule.match(row)]
    if len(rules) > 1 and TABLE.box.match(rows[rules[-2] + 1]):
        return _with_box(shown, text, rules[-2], rules[-1])
    if dialog := dialogs.read(rows):
        return Reading("waiting_user_answer", text, dialog=dialog)
    obstacle = advice_for(text, TABLE.obstacles)
    return Reading("error" if obstacle else "unknown", text, error=obstacle)


def _with_box(shown: list[Line], text: str, top: int, bottom: int) -> Reading:
    box, width = shown[top + 1 : bottom], len(shown[bottom].text)
    typed = "".join(line.solid_text for line in box)
    # In shell mode even an empty box would run what is pasted.
    has_draft = bool(typed[1:].strip()) or typed.startswith("!")
    hints = " ".join(line.text for line in shown[bottom if has_draft else top :])
    entries = _entries(shown[:top])
    last = entries[-1] if entries else None
    was_interrupted = last is not None and (
        last.kind == "interruption" or bool(TABLE.notes.interruption.match(last.note))
    )
    state: State
    if TABLE.busy.search(hints):
        state = "processing"
    else:
        state = "idle" if last is None or was_interrupted else _state_after(last, has_draft)
    error = _error(last, width) if last and state == "error" else ""
    conversation = "\n".join(line.text for line in shown[:top])
    reply = _last_reply(entries, width)
    return Reading(state, text, conversation, reply, error, None, has_draft, was_interrupted)


def _state_after(last: _Entry, has_draft: bool) -> State:
    match last.kind:
        case "spinner":
            return "processing"
        case "closing":
            return "completed"
        case "prompt" if TABLE.notes.queued.match(last.note):
            return "processing"
        case "prompt" if last.note:
            return "error"
        case "error":
            return "error"
    # There is no spinner while a reply streams in, and a draft hides the hint.
    return "processing" if has_draft and last.kind == "reply" else "idle"


def _entries(shown: list[Line]) -> list[_Entry]:
    entries: list[_Entry] = []
    for line in shown:
        kind = next((k for k, pattern in TABLE.entries.items() if pattern.match(line.text)), None)
        if kind is not None:
            entries.append(_Entry(kind, [line]))
        elif entries:
            entries[-1].lines.append(line)
    return entries


def _last_reply(entries: list[_Entry], width: int) -> str:
    # A reply that begins like an error is drawn as one. No closing line follows a real one.
    if [entry.kind for entry in entries[-2:]] == ["error", "closing"]:
        return entries[-2].said(width)
    for entry in takewhile(lambda each: each.kind != "prompt", reversed(entries)):
        if entry.kind == "reply" and not entry.is_call:
            return entry.said(width)
    return ""


def _error(last: _Entry, width: int) -> str:
    shown = last.said(width) if last.kind == "error" else last.note
    remedy = advice_for(shown, TABLE.remedies)
    return f"{shown.rstrip('.')}. {remedy}" if remedy else shown


def _is_result(line: Line) -> bool:
    return line.is_grey and bool(TABLE.notes.result.match(line.text))


def _is_note(line: Line) -> bool:
    return _is_result(line) or (line.is_grey and bool(TABLE.notes.folded.match(line.text)))
