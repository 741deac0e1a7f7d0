"""Tool calls in the transcript: a line for each, or one for a run of reads or of tasks."""

import re

import msgspec

from ketch.frontends import diffs
from ketch.frontends.tui.draw import blocks
from ketch.frontends.tui.draw.blocks import Block, Line, Tone
from ketch.frontends.tui.items import Item
from ketch.text import counted, one_line

_FAMILIES = (("Read", "Glob", "Grep"), ("TaskCreate", "TaskUpdate", "TaskGet", "TaskList"))
_TAIL_LINES = 5
_DIFF_LINES = 24
_SHORT_SUMMARY = 60
_LIVE_CHARACTERS = 4000
_UNDER = "    "
# It is for the model, and shows once the call is unfolded.
_FILTER_NOTE = re.compile(r"(?m)^\[Filtered; raw: .*\]$\n?")
# A progress bar draws over itself.
_OVERDRAWN = re.compile(r"(?m)^.*\r(?=[^\r\n])")


class Call(msgspec.Struct):
    id: str
    tool: str
    summary: str
    output: str = ""
    diff: str | None = None
    is_running: bool = True
    is_error: bool = False
    # What the agents that it waits for are doing.
    steps: list[Block] = []

    def add_output(self, text: str) -> None:
        self.output = _OVERDRAWN.sub("", (self.output + text)[-_LIVE_CHARACTERS:])

    def finish(self, text: str, is_error: bool, diff: str | None) -> None:
        is_overdrawn = self.tool == "Bash" and "\r" in text
        self.output = _OVERDRAWN.sub("", text) if is_overdrawn else text
        self.is_running, self.is_error, self.diff = False, is_error, diff
        self.steps = []


class Calls(Item):
    can_fold = True

    def __init__(self, first: Call, is_users: bool) -> None:
        self.calls = [first]
        self.is_expanded = self._is_users = is_users

    @property
    def text(self) -> str:
        return "\n".join(f"{call.summary}\n{call.diff or call.output}" for call in self.calls)

    @property
    def pin_key(self) -> str | None:
        return None if self._is_users else self.calls[0].id

    def takes(self, call: Call) -> bool:
        return any(call.tool in family and self.calls[0].tool in family for family in _FAMILIES)

    def _build(self) -> list[Block]:
        if self.is_expanded:
            return [block for call in self.calls for block in self._in_full(call)]
        if len(self.calls) > 1:
            failed = [call for call in self.calls if call.is_error]
            return [self._group_line(), *(line for call in failed for line in _tail(call, 1))]
        (call,) = self.calls
        if call.diff:
            lines = blocks.parse_change(call.diff)
            hidden = len(lines) - _DIFF_LINES
            more = [_under(f"… {counted(hidden, 'more line')}", "muted")] if hidden > 0 else []
            return [
                self._heading(call),
                *blocks.of_diff(lines[:_DIFF_LINES]),
                *more,
                *_findings(call),
            ]
        shows_output = call.is_running or call.is_error
        tail = _tail(call, _TAIL_LINES) if shows_output else []
        return [self._heading(call), *call.steps, *tail]

    def _in_full(self, call: Call) -> list[Block]:
        is_long = len(call.summary) > _SHORT_SUMMARY or "\n" in call.summary
        whole = blocks.of_text(call.summary, "base", _UNDER) if is_long else []
        if call.diff:
            body = [*blocks.of_diff(blocks.parse_change(call.diff))]
            body += _findings(call, limit=None)
        else:
            tone: Tone = "base" if self._is_users else "muted"
            body = blocks.of_text(call.output, tone, _UNDER) if call.output else []
        return [self._heading(call), *whole, *call.steps, *body]

    def _heading(self, call: Call) -> Line:
        name = "!" if self._is_users else call.tool
        parts: list[tuple[str, Tone]] = [_mark([call]), (f"{name} ", "bold")]
        parts.append((one_line(call.summary, 400), "base"))
        if call.diff:
            added, removed = diffs.counts(call.diff)
            parts += [(f"  +{added}", "success"), (f" -{removed}", "error")]
        elif not (call.is_running or call.is_error or self.is_expanded):
            parts.append((f"  {_gist(call)}", "muted"))
        return Line(tuple(parts))

    def _group_line(self) -> Line:
        parts: list[tuple[str, Tone]] = [_mark(self.calls)]
        for tool in dict.fromkeys(call.tool for call in self.calls):
            own = dict.fromkeys(one_line(c.summary, 80) for c in self.calls if c.tool == tool)
            count = f" {len(own)}:" if len(own) > 3 else ""
            parts += [(f"{tool}{count} ", "bold"), (", ".join(own) + "  ", "base")]
        return Line(tuple(parts))


def _mark(calls: list[Call]) -> tuple[str, Tone]:
    if any(call.is_running for call in calls):
        return "• ", "primary"
    return ("✗ ", "error") if all(call.is_error for call in calls) else ("✓ ", "success")


def _gist(call: Call) -> str:
    """What a filter leaves of a tool's report ends with its verdict."""
    output, is_filtered = _FILTER_NOTE.subn("", call.output)
    lines = output.rstrip("\n").split("\n")
    is_telling = is_filtered or (len(lines) == 1 and call.tool != "Read")
    return (one_line(lines[-1], 60) if is_telling else "") or counted(len(lines), "line")


def _tail(call: Call, count: int) -> list[Block]:
    ending = _FILTER_NOTE.sub("", call.output[-_LIVE_CHARACTERS:])
    lines = [line for line in ending.split("\n") if line.strip()]
    if call.is_error and len(lines) == 1:
        return blocks.of_text(one_line(lines[0], 600), "error", _UNDER)
    # A command fails at its end. Any other tool says why first.
    shown = lines[-count:] if call.tool == "Bash" else call.output.split("\n")[:1]
    return [_under(line, "muted") for line in shown if line]


def _under(text: str, tone: Tone) -> Line:
    return Line(((_UNDER, "base"), (text[:400], tone)))


def _findings(call: Call, limit: int | None = _TAIL_LINES) -> list[Block]:
    """What sensors added below an edit's one line of confirmation."""
    if call.tool == "MergeWork":  # its one line says which checks have passed
        return blocks.of_text(call.output, "muted", _UNDER)
    return [_under(line, "warning") for line in call.output.splitlines()[1:][:limit]]
