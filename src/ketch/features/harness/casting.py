"""The agents that a harness needs. All are found before anything is spent."""

from ketch.config import rules
from ketch.engine import git
from ketch.engine.registry import Limit
from ketch.engine.runtime import Runtime
from ketch.errors import UsageError
from ketch.features.harness import checking
from ketch.features.harness.graph import Harness, Review, Step
from ketch.features.harness.staffing import PURPOSE
from ketch.features.harness.steps import Cast
from ketch.features.teams import spawning
from ketch.features.teams.backends.choosing import FLEET
from ketch.features.teams.books.records import Agent
from ketch.features.teams.templates import Member

# With these an agent could reorder the graph, or close what it has not done.
_OF_THE_RUNTIME = ("TaskCreate", "TaskUpdate", "TeamCreate", "InstantiateTeam", "SpawnTeammate")
_FOR_PLANS = (*rules.READERS, "Bash(read-only)", "WebFetch", "WebSearch", "Agent", "mcp__*")


async def cast_all(runtime: Runtime, harness: Harness) -> dict[str, Cast]:
    assert runtime.seams.find_agent is not None
    errors = await checking.errors_in(harness, runtime.seams.find_agent)
    if any(step.isolation for step in harness.steps) and not git.is_repository(runtime.workspace):
        errors.append("It works in worktrees, which need a git repository.")
    if errors:
        raise UsageError("\n".join([f"{harness.name} cannot run ({harness.path}):", *errors]))
    return {step.id: await _cast(runtime, step) for step in harness.steps}


def rule_that_asks(runtime: Runtime, harness: Harness) -> rules.Rule | None:
    """One such as Agent(devops), about an agent that it may start."""
    parts = [part for step in harness.steps for part in (step, step.review_until) if part]
    found = (spawning.rule_about(runtime, part.agent) for part in parts)
    return next((rule for rule in found if rule and rule.behavior == "ask"), None)


async def _cast(runtime: Runtime, step: Step) -> Cast:
    doer = await _agent(runtime, step, step.id, is_in_pool=bool(step.workers))
    doer.is_isolated = bool(step.isolation)
    if step.plan_approval:
        doer.may_write = False
        doer.limits.append(Limit("a plan that is not yet approved", _rules(_FOR_PLANS)))
    review = step.review_until
    reviewer = await _agent(runtime, review, f"{step.id}-review") if review else None
    if reviewer is not None:
        reviewer.may_write = False  # it is not there to write, so a refusal does not fail it
    return Cast(doer, reviewer)


async def _agent(
    runtime: Runtime, part: Step | Review, name: str, is_in_pool: bool = False
) -> Agent:
    member = Member(name, part.agent, part.model)
    # A fleet has no step's output, and brings back only what is written in a worktree.
    is_teammate = is_in_pool and runtime.settings.teammate_mode != FLEET
    agent = await spawning.describe_if_allowed(runtime, member, is_teammate)
    agent.purpose = PURPOSE
    agent.limits.append(Limit("a harness", refused=_rules(_OF_THE_RUNTIME)))
    return agent


def _rules(forms: tuple[str, ...]) -> list[rules.Rule]:
    return [rules.from_short_form(form, "allow", PURPOSE) for form in forms]
