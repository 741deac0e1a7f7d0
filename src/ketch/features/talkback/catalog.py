"""The tools on offer. Each is one of ketch's own under another name, and is judged as that."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from ketch.engine.tools import Parameters
from ketch.errors import ToolError

AGENT = "Agent"
MERGE = "MergeWork"
Message = Annotated[str, Meta(min_length=1, max_length=1_000_000)]


class HandoffParameters(Parameters, frozen=True, kw_only=True):
    agent_profile: str = "general-purpose"
    message: Message
    name: str = ""
    model: str = ""
    isolation: Literal["worktree"] | None = None


class AssignParameters(HandoffParameters, frozen=True, kw_only=True):
    task_ids: tuple[str | int, ...] = ()
    team_name: str = ""
    mode: Literal["plan"] | None = None


class StopParameters(Parameters, frozen=True):
    name: str


class Alias(msgspec.Struct, frozen=True):
    tool: str
    # Without these, it has the tool's own description and arguments.
    description: str = ""
    parameters: type[Parameters] | None = None
    translate: Callable[[Any], dict[str, Any]] | None = None
    # Only an agent that may start others has it.
    is_for_leads: bool = False
    read_only: bool = False


def _for_agent(given: HandoffParameters) -> dict[str, Any]:
    if not given.message.strip():
        raise ToolError("The message is empty. Say what the agent is to do.")
    renamed = {"agent_profile": "subagent_type", "message": "prompt"}
    fields = msgspec.structs.asdict(given)
    arguments = {renamed.get(key, key): value for key, value in fields.items() if value}
    return arguments | ({"run_in_background": True} if isinstance(given, AssignParameters) else {})


ALIASES = {
    "handoff": Alias(
        AGENT,
        "Run an agent on a task, wait, and get its report. It sees only your message. "
        "With isolation it works in a git worktree, which merge_work brings in.",
        HandoffParameters,
        _for_agent,
        is_for_leads=True,
    ),
    "assign": Alias(
        AGENT,
        "As handoff, but it returns at once, and the report comes as mail. task_ids are handed to "
        "the agent as they unblock. With name and team_name it stays as a member of that team, "
        "and takes tasks from the board. With mode plan it only reads until you approve its plan.",
        AssignParameters,
        _for_agent,
        is_for_leads=True,
    ),
    "send_message": Alias("SendMessage"),
    "task_create": Alias("TaskCreate"),
    "task_list": Alias("TaskList", read_only=True),
    "task_get": Alias("TaskGet", read_only=True),
    "task_update": Alias("TaskUpdate"),
    "merge_work": Alias(MERGE, is_for_leads=True),
    "stop_agent": Alias(
        "TaskStop",
        "Stop an agent that you started, at once. Its worktree is kept.",
        StopParameters,
        lambda given: {"task_id": given.name},
        is_for_leads=True,
    ),
}
