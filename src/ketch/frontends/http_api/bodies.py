"""What the API takes and gives. These are public: only add to them."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from ketch import events
from ketch.config.settings import PermissionMode
from ketch.frontends.server.hub import Summary
from ketch.frontends.typed import MAX_MENTIONS

Text = Annotated[str, Meta(min_length=1)]
Name = Annotated[str, Meta(min_length=1, max_length=4096)]
Title = Annotated[str, Meta(min_length=1, max_length=200)]


class _Given(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Message(_Given, frozen=True):
    message: Annotated[Text, Meta(description="Never a slash command.")]
    session_id: Annotated[str | None, Meta(description="Default: a new session.")] = None
    images: Annotated[list[bytes], Meta(max_length=100)] = []
    attach: Annotated[
        list[Name], Meta(max_length=MAX_MENTIONS, description="Files or folders in the project.")
    ] = []
    mentions: Annotated[bool, Meta(description="Act on each @file and @agent in it.")] = False
    steer: Annotated[bool, Meta(description="If a turn is running, add to it.")] = False


class SessionChange(_Given, frozen=True):
    title: Title | None = None
    model: Name | None = None
    permission_mode: PermissionMode | None = None


class NewSession(SessionChange, frozen=True):
    agent: Name | None = None
    cwd: Annotated[Name | None, Meta(description="A folder in the project.")] = None


class Decision(_Given, frozen=True):
    allow: bool
    reason: str = ""
    always: bool = False
    text: str = ""


class CommandLine(_Given, frozen=True):
    line: Annotated[Text, Meta(examples=["/cost"])]


class Input(_Given, frozen=True):
    message: Annotated[Text | None, Meta(description="Here, or else in the query.")] = None


class Mail(Input, frozen=True):
    sender_id: Annotated[
        Name | None, Meta(description="Another terminal of the same session. Default: the user.")
    ] = None


class Health(msgspec.Struct, frozen=True):
    status: Literal["ok"]


class ServerStatus(msgspec.Struct, frozen=True):
    version: str
    project: str
    model: str
    permission_mode: PermissionMode
    open_sessions: int
    working_sessions: int


class ToolInfo(msgspec.Struct, frozen=True):
    name: str
    description: str
    input_schema: dict[str, Any]


class Tools(msgspec.Struct, frozen=True):
    tools: list[ToolInfo]


class Sessions(msgspec.Struct, frozen=True):
    sessions: list[Summary]


class SessionState(Summary, frozen=True):
    status: events.Status
    # The one that waits for an answer.
    request: events.Request | None
    last_event_id: int


class History(msgspec.Struct, frozen=True):
    events: list[events.Event]
    # To pass as `before` for the page before this one. 0 at the start.
    before: int


TerminalStatus = Literal["idle", "processing", "waiting_user_answer", "completed", "error"]


class Terminal(msgspec.Struct, frozen=True, kw_only=True):
    """A session's lead, or one of its agents."""

    id: str
    name: str
    session_name: str
    provider: str
    agent_profile: str
    status: TerminalStatus
    error: str | None
    # The one that it waits with.
    request: events.Request | None


class TerminalSession(msgspec.Struct, frozen=True):
    name: str
    # The lead's comes first.
    terminals: list[Terminal]


class TerminalOutput(msgspec.Struct, frozen=True):
    output: str
    mode: Literal["full", "last"]


class InboxMessage(msgspec.Struct, frozen=True):
    id: int
    # A terminal's id, `user` or `ketch`.
    sender_id: str
    receiver_id: str
    message: str
    status: Literal["pending", "delivered"]
    # Seconds since 1970.
    created: float


class InboxMessages(msgspec.Struct, frozen=True):
    messages: list[InboxMessage]
