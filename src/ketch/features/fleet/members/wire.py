"""What a member's job and its stand-in say to each other. It is stored: only add to it."""

from typing import Any

import msgspec

from ketch.config.settings import PermissionMode
from ketch.engine.entries import Note, UserInput
from ketch.engine.events import Answer, ApprovalRequest
from ketch.engine.registry import Limit

# The job speaks through entries of its conversation, which its checkpoints carry.
ASK_KEY = "member.ask"
HEARD_KEY = "member.heard"
DENIALS_KEY = "member.denials"
TEAM_TOOLS = ("TaskCreate", "TaskList", "TaskGet", "TaskUpdate", "SendMessage")
# The stand-in runs these.
RELAYED_TOOLS = (*TEAM_TOOLS, "ExitPlanMode", "AskUser")
# All that a lead may put into the environment of a worker's commands.
VARIABLES = (
    *("KETCH_TEAM_NAME", "KETCH_AGENT_ID", "KETCH_AGENT_NAME"),
    *("KETCH_AGENT_TYPE", "KETCH_PLAN_MODE_REQUIRED"),
)


class Seat(msgspec.Struct, frozen=True, kw_only=True):
    """The part of an order that makes its job a member's turn."""

    briefing: str
    limits: list[Limit] = []
    environ: dict[str, str] = {}
    # A person is there to approve calls.
    may_ask: bool = False

    @property
    def variables(self) -> dict[str, str]:
        return {name: value for name, value in self.environ.items() if name in VARIABLES}


class _Tagged(msgspec.Struct, frozen=True, tag_field="type"):
    pass


class Step(_Tagged, frozen=True, tag="step"):
    """It is about to ask its model."""


class Call(_Tagged, frozen=True, tag="call"):
    tool: str
    input: dict[str, Any]


class Approval(_Tagged, frozen=True, tag="approval"):
    request: ApprovalRequest


class Ask(msgspec.Struct, frozen=True):
    id: str
    # The attempt that waits for the answer.
    holder: str
    about: Step | Call | Approval


class Go(_Tagged, frozen=True, tag="go"):
    """Answers a step."""

    mode: PermissionMode
    news: list[UserInput | Note]
    # With these it has heard the stand-in's conversation up to this position.
    heard: int
    # A commit that replaces its files, if they are not the stand-in's.
    files: str = ""


class Called(_Tagged, frozen=True, tag="called"):
    text: str
    is_error: bool


Response = Go | Called | Answer
