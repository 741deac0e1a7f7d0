"""A session's events, folded into the items of its transcript."""

from collections.abc import Iterable
from typing import Literal

import msgspec
from markupsafe import Markup

from ketch import events
from ketch.frontends.wording import without_command_line_advice

Kind = Literal["said", "answer", "thought", "call", "mail", "remark", "output", "void"]
_LIVE_CHARACTERS = 4000
# The page shows what these have done in another way.
_SILENT_COMMANDS = ("attach", "rename", "new", "resume", "fork")


class Item(msgspec.Struct):
    kind: Kind
    text: str = ""
    # A call's tool, a letter's sender, or a command's name.
    name: str = ""
    summary: str = ""
    # A remark's level, an output's format, or how a call ended.
    tone: str = ""
    diff: str | None = None
    images: int = 0
    is_live: bool = False
    index: int = 0
    # The event that changed it last, and its HTML as of some event.
    version: int = 0
    rendered: tuple[int, Markup] | None = None


class Transcript:
    def __init__(self, history: Iterable[events.Event] = ()) -> None:
        self.items: list[Item] = []
        self.queued: list[str] = []
        self._version = 0
        self._streaming: list[Item] = []
        self._calls: dict[str, Item] = {}
        for event in history:
            self.take(event)

    def changed_since(self, version: int) -> list[Item]:
        return [item for item in self.items if item.version > version]

    def take(self, event: events.Event) -> None:
        self._version = event.seq
        match event:
            case events.TextDelta() | events.ThinkingDelta():
                self._stream(
                    "answer" if isinstance(event, events.TextDelta) else "thought", event.text
                )
            case events.ReplyFinished() | events.Retrying() | events.Result():
                self._end_stream(event)
            case events.TurnStarted() if event.prompt:
                self._add(Item("said", event.prompt, images=event.images))
            case events.SteerChanged():
                self._steer(event)
            case events.ToolStarted() | events.ToolOutput() | events.ToolFinished():
                self._call(event)
            case _:
                self._aside(event)

    def _add(self, item: Item) -> Item:
        item.index, item.version = len(self.items), self._version
        self.items.append(item)
        return item

    def _stream(self, kind: Kind, text: str) -> None:
        if self._streaming and self._streaming[-1].kind == kind:
            self._streaming[-1].text += text
            self._streaming[-1].version = self._version
        elif text.strip():
            self._streaming.append(self._add(Item(kind, text, is_live=True)))

    def _end_stream(self, event: events.ReplyFinished | events.Retrying | events.Result) -> None:
        for item in self._streaming:
            item.is_live, item.version = False, self._version
            item.kind = "void" if isinstance(event, events.Retrying) else item.kind
        self._streaming.clear()
        if isinstance(event, events.Retrying):
            text = f"Retry {event.attempt} in {event.wait_seconds:.0f} s: {event.reason}"
            self._add(Item("remark", text, tone="warning"))
        elif isinstance(event, events.Result):
            self._end_turn(event)

    def _end_turn(self, result: events.Result) -> None:
        for call in self._calls.values():
            if call.is_live:
                call.is_live, call.tone, call.version = False, "error", self._version
                call.text = f"{call.text.rstrip()}\nNot finished.".lstrip()
        self._calls.clear()
        if result.outcome == "interrupted":
            self._add(Item("remark", "Stopped.", tone="warning"))
        elif result.error:
            self._add(Item("remark", without_command_line_advice(result.error), tone="error"))

    def _steer(self, event: events.SteerChanged) -> None:
        if event.state == "queued":
            self.queued.append(event.text)
        elif event.text in self.queued:
            self.queued.remove(event.text)
        if event.state == "taken":
            self._add(Item("said", event.text, images=event.images))

    def _call(self, event: events.ToolStarted | events.ToolOutput | events.ToolFinished) -> None:
        if isinstance(event, events.ToolStarted) and event.call_id not in self._calls:
            name = "!" if event.agent == "user" else event.tool
            self._calls[event.call_id] = self._add(Item("call", "", name, event.summary))
        if (call := self._calls.get(event.call_id)) is None:
            return
        call.version, call.is_live = self._version, not isinstance(event, events.ToolFinished)
        if isinstance(event, events.ToolOutput):
            call.text = (call.text + event.text)[-_LIVE_CHARACTERS:]
        elif isinstance(event, events.ToolFinished):
            call.text, call.diff = event.text, event.diff
            call.tone = "error" if event.is_error else "done"

    def _aside(self, event: events.Event) -> None:
        match event:
            case events.Notice():
                self._add(Item("remark", event.text, tone=event.level))
            case events.AgentEvent(event=events.Notice(level="warning") as notice):
                self._add(Item("remark", f"{event.agent}: {notice.text}", tone="warning"))
            case events.MailReceived():
                self._add(Item("mail", event.text, event.sender, event.summary, event.kind))
            case events.CommandFinished() if event.text and event.command not in _SILENT_COMMANDS:
                self._add(Item("output", event.text, event.command, tone=event.format))
