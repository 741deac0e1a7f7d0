"""The spec that an agent's worker is started from."""

from ketch.config.settings import AdvisorSettings
from ketch.engine import events
from ketch.engine.runtime import Runtime
from ketch.engine.workers import RequestKind, WorkerSpec
from ketch.features.teams.backends.choosing import FLEET, IN_PROCESS
from ketch.features.teams.books.records import Agent

REQUEST_KINDS: dict[RequestKind, type[events.Request]] = {
    "approval_request": events.ApprovalRequest,
    "plan_request": events.PlanRequest,
    "question_request": events.QuestionRequest,
}
BEATS_IN_TIMEOUT = 6
# The cost feature's, by which a run joins its parent's budget.
_LINEAGE = "KETCH_PARENT_RUNS"


def for_agent(runtime: Runtime, agent: Agent, root: str, backend: str) -> WorkerSpec:
    config = runtime.config
    own: dict[str, object] = {"agent": agent.type, "model": agent.model}
    own["permissionMode"] = "default"
    if backend == FLEET:  # its job keeps the conversation within the window
        own |= {"teammateMode": FLEET, "autoCompact": False, "clearResults": False}
    elif runtime.settings.teammate_mode == FLEET:
        own["teammateMode"] = IN_PROCESS
    return WorkerSpec(
        session_id=agent.id,
        parent_id=agent.parent,
        root_id=root,
        name=agent.name,
        agent_type=agent.type,
        team=agent.team_name,
        depth=agent.depth,
        purpose=agent.purpose,
        advisor=_advisor_of(agent),
        cwd=str(config.paths.cwd),
        flags=config.layers[-1].values | own,
        trust=config.is_trusted_by_flag,
        bare=config.bare,
        folder=str(runtime.workspace.root),
        mode=runtime.mode,
        limits=agent.limits,
        may_ask=[name for name, kind in REQUEST_KINDS.items() if runtime.approvals.can_ask(kind)],
        environ={
            "KETCH_TEAM_NAME": agent.team_name,
            "KETCH_AGENT_ID": agent.address,
            "KETCH_AGENT_NAME": agent.name,
            "KETCH_AGENT_TYPE": agent.type,
            "KETCH_PLAN_MODE_REQUIRED": str(agent.needs_plan).lower(),
            _LINEAGE: runtime.workspace.environ[_LINEAGE],
        },
        heartbeat_seconds=runtime.settings.agent_timeout / BEATS_IN_TIMEOUT,
    )


def _advisor_of(agent: Agent) -> AdvisorSettings | None:
    if (given := agent.advisor) is None:
        return None
    return AdvisorSettings(
        model=given.model, subagent_type=given.subagent_type, max_uses=given.max_uses or 0
    )
