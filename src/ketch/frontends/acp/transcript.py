"""Events as the updates that make an editor's chat, whether they are live or replayed."""

from collections.abc import Callable, Iterator
from pathlib import Path
from uuid import uuid4

from acp import schema

from ketch import events
from ketch.engine.events import MAIN_AGENT
from ketch.frontends.acp import calls
from ketch.text import counted, one_line

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
)


class Transcript:
    def __init__(self, folder_of: Callable[[str], Path]) -> None:
        self._folder_of = folder_of
        # Of the reply that is streaming, if one is.
        self._message_id: str | None = None
        self._progress_label = ""
        self._open_calls: set[str] = set()

    def replayed(self, event: events.Event) -> Iterator[Update]:
        if isinstance(event, events.TurnStarted):
            images = f"\n\n[{counted(event.images, 'image')}]" if event.images else ""
            text = schema.TextContentBlock(text=event.prompt + images)
            yield schema.UserMessageChunk(content=text, message_id=str(uuid4()))
        else:
            yield from self.live(event)

    def live(self, event: events.Event) -> Iterator[Update]:
        match event:
            case events.TextDelta():
                text = schema.TextContentBlock(text=event.text)
                yield schema.AgentMessageChunk(content=text, message_id=self._reply_id())
            case events.ThinkingDelta():
                text = schema.TextContentBlock(text=event.text)
                yield schema.AgentThoughtChunk(content=text, message_id=self._reply_id())
            case events.Retrying():
                # The protocol cannot take text back.
                void = "Disregard the unfinished reply above. " if self._message_id else ""
                self._message_id = None
                yield remark(f"{void}Trying again: {event.reason}")
            case events.ReplyFinished() | events.Result():
                self._message_id = None
            case events.Notice():
                yield remark(event.text)
            case events.Progress() if event.label != self._progress_label:
                self._progress_label = event.label
                yield remark(event.label)
            case events.MailReceived():
                yield remark(f"From {event.sender}: {one_line(event.summary or event.text)}")
            case events.AgentEvent(event=events.Notice(level="warning") as notice):
                yield remark(f"{event.agent}: {notice.text}")
            case events.AgentEvent():
                yield from self._of_call(event.event, event.agent)
            case _:
                yield from self._of_call(event, MAIN_AGENT)

    def abandoned(self) -> Iterator[Update]:
        """Ends the calls that a stopped turn has left open, which would spin for ever."""
        while self._open_calls:
            yield schema.ToolCallProgress(tool_call_id=self._open_calls.pop(), status="failed")

    def _of_call(self, event: events.Event, agent: str) -> Iterator[Update]:
        match event:
            case events.ToolStarted():
                self._open_calls.add(calls.call_id(agent, event.call_id))
                yield calls.started(event, agent, self._folder_of(agent))
            case events.ToolOutput():
                yield calls.output(event, agent)
            case events.ToolFinished():
                self._open_calls.discard(calls.call_id(agent, event.call_id))
                yield calls.finished(event, agent, self._folder_of(agent))

    def _reply_id(self) -> str:
        self._message_id = self._message_id or str(uuid4())
        return self._message_id


def message(text: str) -> schema.AgentMessageChunk:
    """With blank lines around it, since some editors run all messages together."""
    content = schema.TextContentBlock(text=f"\n\n{text}\n\n")
    return schema.AgentMessageChunk(content=content, message_id=str(uuid4()))


def remark(text: str) -> schema.AgentMessageChunk:
    """Something that ketch says, and not the model."""
    return message("> " + text.replace("\n", "\n> "))
