"""Turn a session's events into the sections of its transcript."""

from ketch import events
from ketch.frontends.tui import items
from ketch.frontends.tui.calls import Call, Calls
from ketch.frontends.tui.items import Answer, Item, Said, Streamed, Thought
from ketch.frontends.tui.team.delegations import Delegations
from ketch.frontends.tui.team.mail import AgentWarning, Mail
from ketch.frontends.tui.team.roster import Colours
from ketch.frontends.wording import without_command_line_advice


class Timeline:
    def __init__(self, colours: Colours | None = None) -> None:
        self._colours = colours or Colours()
        self.delegations = Delegations(self._colours)
        self.items: list[Item] = []
        # Of the reply that is streaming. A retry voids them.
        self._streaming: list[Streamed] = []
        self._running: dict[str, tuple[Calls, Call]] = {}

    def add(self, item: Item) -> None:
        self.items.append(item)

    def latest_answer(self) -> str | None:
        return next((item.text for item in reversed(self.items) if isinstance(item, Answer)), None)

    def take(self, event: events.Event) -> None:
        match event:
            case events.TextDelta() | events.ThinkingDelta():
                self._stream(Answer if isinstance(event, events.TextDelta) else Thought, event.text)
            case events.ReplyFinished():
                self._end_stream()
            case events.TurnStarted() if event.prompt:
                self.add(Said(event.prompt, event.images))
            case events.SteerChanged(state="taken"):
                self.add(Said(event.text, event.images))
            case events.ToolStarted():
                self._start_call(event)
            case events.ToolOutput() | events.ToolFinished():
                self._update_call(event)
            case events.Retrying():
                self._retry(event)
            case events.Notice():
                self.add(items.remark(event.text, "muted" if event.level == "info" else "warning"))
            case events.Result():
                self._end_turn(event)
        self._take_from_agents(event)

    def _take_from_agents(self, event: events.Event) -> None:
        last = self.items[-1] if self.items else None
        match event:
            case events.MailReceived():
                self.add(Mail(event, self._colours, follows_mail=isinstance(last, Mail)))
            case events.AgentEvent(event=events.Notice(level="warning", text=text)):
                if isinstance(last, AgentWarning) and last.warning == text:
                    last.add(event.agent)
                else:
                    self.add(AgentWarning(event.agent, text))
            case events.AgentEvent():
                self.delegations.take(event)

    def _stream(self, kind: type[Streamed], text: str) -> None:
        if self._streaming and isinstance(self._streaming[-1], kind):
            self._streaming[-1].add(text)
        elif text.strip():
            self._streaming.append(kind(text))
            self.add(self._streaming[-1])

    def _end_stream(self) -> None:
        for item in self._streaming:
            if isinstance(item, Thought):
                item.is_live = False
                item.changed()
        self._streaming.clear()

    def _retry(self, event: events.Retrying) -> None:
        self.items[:] = [item for item in self.items if item not in self._streaming]
        self._streaming.clear()
        text = f"Retry {event.attempt} in {event.wait_seconds:.0f} s: {event.reason}"
        self.add(items.remark(text, "warning"))

    def _start_call(self, event: events.ToolStarted) -> None:
        call = Call(event.call_id, event.tool, event.summary)
        group = self.items[-1] if self.items else None
        if isinstance(group, Calls) and group.takes(call):
            group.calls.append(call)
            group.changed()
        else:
            group = Calls(call, is_users=event.agent == "user")
            self.add(group)
        self._running[call.id] = (group, call)
        self.delegations.begin(event, group, call)

    def _update_call(self, event: events.ToolOutput | events.ToolFinished) -> None:
        if event.call_id not in self._running:
            return
        group, call = self._running[event.call_id]
        if isinstance(event, events.ToolOutput):
            call.add_output(event.text)
        else:
            call.finish(event.text, event.is_error, event.diff)
            del self._running[event.call_id]
            self.delegations.end(event.call_id)
        group.changed()

    def _end_turn(self, result: events.Result) -> None:
        self._end_stream()
        for call_id, (_, call) in list(self._running.items()):
            text = f"{call.output.rstrip()}\nNot finished.".lstrip()
            self._update_call(events.ToolFinished(call_id, call.tool, text, is_error=True))
        if result.outcome == "interrupted":
            self.add(items.remark("Interrupted.", "warning"))
        elif result.error:
            self.add(items.remark(without_command_line_advice(result.error), "error"))
