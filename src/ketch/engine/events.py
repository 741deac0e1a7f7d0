"""What a session takes and gives. Every front end uses these, and they all serialise."""

from typing import Any, Literal

import msgspec

from ketch.config.settings import PermissionMode
from ketch.llm.messages import Usage

MAIN_AGENT = "main"
NEW_SESSION = "new"
TextFormat = Literal["text", "markdown", "diff"]
RiskName = Literal["safe", "project", "caution", "unknown", "destructive"]
Outcome = Literal["done", "failed", "limit", "needs_approval", "interrupted"]


class BaseEvent(msgspec.Struct, tag_field="type", kw_only=True):
    seq: int = 0
    agent: str = MAIN_AGENT


class TurnStarted(BaseEvent, tag="turn_started"):
    session_id: str
    model: str
    # Empty if mail has woken the agent.
    prompt: str
    images: int = 0


class SteerChanged(BaseEvent, tag="steer_changed"):
    text: str
    state: Literal["queued", "taken", "withdrawn"]
    images: int = 0


class TextDelta(BaseEvent, tag="text_delta"):
    text: str


class ThinkingDelta(BaseEvent, tag="thinking_delta"):
    text: str


class Retrying(BaseEvent, tag="retrying"):
    """The deltas since the last reply are void, and the model is asked again."""

    attempt: int
    wait_seconds: float
    reason: str


class ReplyFinished(BaseEvent, tag="reply_finished"):
    text: str
    calls: int
    usage: Usage
    cost_usd: float | None


class ToolStarted(BaseEvent, tag="tool_started"):
    call_id: str
    tool: str
    input: dict[str, Any]
    summary: str


class ToolOutput(BaseEvent, tag="tool_output"):
    """The latest output of a running call. A fast stream is sampled."""

    call_id: str
    text: str


class ToolFinished(BaseEvent, tag="tool_finished"):
    call_id: str
    tool: str
    text: str
    is_error: bool
    diff: str | None = None


class Notice(BaseEvent, tag="notice"):
    text: str
    level: Literal["info", "warning"] = "info"


class Progress(BaseEvent, tag="progress"):
    label: str
    done: int
    total: int


class ApprovalRequest(BaseEvent, tag="approval_request"):
    """Waits for the first `Answer` with its id."""

    request_id: str
    call_id: str
    tool: str
    input: dict[str, Any]
    summary: str
    reason: str
    # A command's class.
    risk: RiskName | None = None
    # What a file change would do.
    diff: str | None = None
    # What an answer with `always` would store. Without it, nothing can be.
    always: str | None = None


class PlanRequest(BaseEvent, tag="plan_request"):
    """Approve with `allow`, and `always` to auto-accept edits. A `reason` is feedback."""

    request_id: str
    plan: str
    path: str | None


class QuestionRequest(BaseEvent, tag="question_request"):
    """Answer with `allow` and `text`, which need not be one of the options."""

    request_id: str
    question: str
    options: list[str] = []
    multi_select: bool = False
    # With false, only one of the options will do.
    takes_text: bool = True
    # A few words about each option, in the same order, or none.
    notes: list[str] = []
    # What the question is about.
    detail: str = ""
    detail_format: TextFormat = "text"


Request = ApprovalRequest | PlanRequest | QuestionRequest


class ModeChanged(BaseEvent, tag="mode_changed"):
    mode: PermissionMode


class ModelChanged(BaseEvent, tag="model_changed"):
    model: str


class RequestAnswered(BaseEvent, tag="request_answered"):
    request_id: str
    allowed: bool


class CommandFinished(BaseEvent, tag="command_finished"):
    command_id: str
    command: str
    text: str = ""
    format: TextFormat = "text"
    error: str | None = None
    is_usage_error: bool = False
    is_panel: bool = False
    # A session's id, or NEW_SESSION, for the front end to show instead of this one.
    open_session: str | None = None
    # Text to put back in the prompt.
    draft: str | None = None
    # Earlier events no longer hold, and the conversation must be drawn again.
    history_changed: bool = False
    # It has sent a prompt, and a Result follows.
    starts_turn: bool = False


class PermissionDenial(msgspec.Struct, frozen=True):
    tool_name: str
    tool_use_id: str
    tool_input: dict[str, Any]
    reason: str


class Result(BaseEvent, tag="result"):
    """The last event of every turn."""

    session_id: str
    result: str
    is_error: bool
    outcome: Outcome
    error: str | None = None
    num_turns: int = 0
    duration_ms: int = 0
    usage: Usage = Usage()
    total_cost_usd: float | None = 0.0
    permission_denials: list[PermissionDenial] = []
    structured_output: Any = None


class MailReceived(BaseEvent, tag="mail_received"):
    """It has gone into the conversation."""

    sender: str
    kind: str
    summary: str
    text: str


class TeamChanged(BaseEvent, tag="team_changed"):
    """The status has other agents or tasks than before."""


class AgentEvent(BaseEvent, tag="agent_event"):
    """An event of another agent, wrapped so that nobody takes it for the session's own."""

    session_id: str
    event: "Event"


Event = (
    TurnStarted
    | TextDelta
    | ThinkingDelta
    | Retrying
    | ReplyFinished
    | ToolStarted
    | ToolOutput
    | ToolFinished
    | Notice
    | Progress
    | ApprovalRequest
    | PlanRequest
    | QuestionRequest
    | RequestAnswered
    | ModeChanged
    | ModelChanged
    | SteerChanged
    | CommandFinished
    | Result
    | MailReceived
    | TeamChanged
    | AgentEvent
)


class BaseCommand(msgspec.Struct, tag_field="type", frozen=True):
    pass


class Prompt(BaseCommand, frozen=True, tag="prompt"):
    """Start a turn. Images are the bytes of PNG, JPEG, GIF or WebP files."""

    text: str
    images: list[bytes] = []


class Steer(BaseCommand, frozen=True, tag="steer"):
    """Add to the running turn's next request, or start a turn if none runs."""

    text: str
    images: list[bytes] = []


class TakeBack(BaseCommand, frozen=True, tag="take_back"):
    """Withdraw the latest steer that the model has not had yet."""


class RunCommand(BaseCommand, frozen=True, tag="run_command"):
    """Run a slash command. A CommandFinished with the same id follows."""

    line: str
    command_id: str = ""


class Cancel(BaseCommand, frozen=True, tag="cancel"):
    pass


class Answer(BaseCommand, frozen=True, tag="answer"):
    request_id: str
    allow: bool
    reason: str = ""
    always: bool = False
    text: str = ""


class SetMode(BaseCommand, frozen=True, tag="set_mode"):
    mode: PermissionMode


Command = Prompt | Steer | Cancel | Answer | SetMode | TakeBack | RunCommand
