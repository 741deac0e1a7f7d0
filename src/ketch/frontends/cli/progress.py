"""A turn's progress, as lines on stderr."""

import os
import sys

from ketch import events
from ketch.frontends.cli import console
from ketch.text import counted, dollars, human_size, one_line, printable

_BAR_WIDTH = 24
_MAX_ROWS = 60
_RED, _GREEN, _YELLOW, _DIM = 31, 32, 33, 2


class ProgressPrinter:
    def __init__(self, is_verbose: bool, streams_text: bool = False) -> None:
        self._is_verbose = is_verbose
        self._streams_text = streams_text
        self._is_terminal = sys.stderr.isatty()
        self._last_step: tuple[str, int] | None = None
        self._line_is_open = False
        # The call whose diff has been shown already, for its approval.
        self._previewed = ""

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.ApprovalRequest) and event.diff:
            self._previewed = event.call_id
        match event:
            case events.TextDelta() if self._streams_text:
                console.say(event.text, end="")
                self._line_is_open = not event.text.endswith("\n")
            case events.ReplyFinished() if event.calls and event.text and not self._streams_text:
                self._line(event.text.strip())
            case events.ToolStarted():
                self._line(f"> {event.tool} {one_line(event.summary)}".rstrip())
            case events.ToolFinished():
                self._show_result(event)
            case events.Progress():
                self._show_bar(event)
            case events.Result():
                self._end_line()
            case _:
                self._show_news(event)

    def _show_news(self, event: events.Event) -> None:
        match event:
            case events.Retrying():
                wait = f"{event.wait_seconds:.0f} s"
                self._line(f"Retry {event.attempt} in {wait}: {event.reason}", _YELLOW)
            case events.Notice():
                self._line(f"ketch: {event.text}", _YELLOW if event.level == "warning" else None)
            case events.ModeChanged():
                self._line(f"ketch: the mode is now {event.mode}.")
            case events.MailReceived():
                self._line(f"< {event.sender}: {event.text if self._is_verbose else event.summary}")
            case events.AgentEvent(event=events.ToolStarted() as call):
                self._line(f"  [{event.agent}] {call.tool} {one_line(call.summary, 80)}", _DIM)
            case events.AgentEvent(event=events.Notice(level="warning") as notice):
                self._line(f"  [{event.agent}] {notice.text}", _YELLOW)

    def show_ending(self, result: events.Result) -> None:
        if result.outcome == "interrupted" and self._is_terminal:
            console.write_stderr("\r\x1b[K")  # over the terminal's ^C, or an open question
        if result.outcome == "interrupted" and self._streams_text:
            self._line("Interrupted.", _RED)  # a chat goes on without --continue
        elif result.error:
            self._line(f"ketch: {result.error}", _RED)
        if result.num_turns and (self._is_terminal or self._is_verbose):
            cost = dollars(result.total_cost_usd)
            tokens = f"{result.usage.prompt_tokens:,} tokens in, {result.usage.output_tokens:,} out"
            calls = counted(result.num_turns, "model call")
            self._line(f"{calls}, {tokens}, {cost}, session {result.session_id[:8]}", _DIM)

    def _show_result(self, event: events.ToolFinished) -> None:
        if event.diff:
            rows = [] if event.call_id == self._previewed else event.diff.split("\n")[2:]
            for row in self._first(rows):
                self._line(f"  {row}", {"-": _RED, "+": _GREEN}.get(row[:1], _DIM))
            for finding in self._first(event.text.splitlines()[1:]):
                self._line(f"  {finding}", _DIM)
        elif self._is_verbose:
            self._line("\n".join(f"  {row}" for row in event.text.splitlines()), _DIM)
        elif event.is_error:
            first, *rest = event.text.strip().split("\n")
            telling = rest[-1] if rest and rest[-1].startswith("[") else first
            self._line(f"  {one_line(telling, 160)}", _RED)

    def _first(self, rows: list[str]) -> list[str]:
        if self._is_verbose or len(rows) <= _MAX_ROWS:
            return rows
        return [*rows[:_MAX_ROWS], f"[{counted(len(rows) - _MAX_ROWS, 'more line')}]"]

    def _show_bar(self, event: events.Progress) -> None:
        share = event.done / event.total if event.total else 1.0
        size = f" of {human_size(event.total)}" if event.total > 100_000 else ""
        if self._is_terminal:
            bar = ("#" * round(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, "-")
            text = printable(f"{one_line(event.label, 36)} [{bar}] {share:4.0%}{size}")
            console.write_stderr(f"\r{text}\x1b[K" + ("\n" if share >= 1 else ""))
            self._line_is_open = share < 1
        elif self._last_step != (step := (event.label, int(share * 4))):
            self._last_step = step
            self._line(f"{event.label}: {share:.0%}{size}")

    def _line(self, text: str, colour: int | None = None) -> None:
        self._end_line()
        text = printable(text)
        if colour and self._is_terminal and not os.environ.get("NO_COLOR"):
            text = f"\x1b[{colour}m{text}\x1b[0m"
        console.write_stderr(text + "\n")

    def _end_line(self) -> None:
        if self._line_is_open:
            console.write_stderr("\n")
            self._line_is_open = False
