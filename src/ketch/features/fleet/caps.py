"""What a worker grants of an order's terms: never more than its own settings do."""

from typing import TypeVar

from ketch.config.settings import NARROWEST_FIRST, PermissionMode, Settings
from ketch.errors import LimitError
from ketch.features.fleet.jobs import Task
from ketch.features.fleet.orders import Terms
from ketch.features.fleet.running import JOB_FLAGS, require_money

Number = TypeVar("Number", int, float)


def mode_for(asked: PermissionMode, own: Settings) -> PermissionMode:
    return min(asked, own.permission_mode, key=NARROWEST_FIRST.index)


def flags_for(task: Task, terms: Terms, own: Settings) -> dict[str, object]:
    # An allow rule is more than any mode but one grants.
    allow = terms.allow if own.permission_mode == "bypassPermissions" else []
    chosen = {
        "model": task.model or terms.model,
        "agent": task.agent or terms.agent,
        "effortLevel": terms.effort,
        "maxTurns": _least(terms.max_turns, own.max_turns),
    }
    return {
        **JOB_FLAGS,
        **{key: value for key, value in chosen.items() if value is not None},
        # Named in every case, so that no agent's file can widen it.
        "permissionMode": mode_for(terms.mode, own),
        "permissions": {"allow": allow, "ask": terms.ask, "deny": terms.deny},
        "sessionPersist": True,
    }


def allowance(terms: Terms, own: Settings, by_job: float, by_batch: float) -> float | None:
    """What the job and its agents may still spend. With nothing left, it raises."""
    require_money(by_batch, terms.budget)
    if own.max_budget is not None and by_job >= own.max_budget:
        raise LimitError(
            f"The job has spent ${by_job:.4f}, and this worker's maxBudget is ${own.max_budget:g}."
        )
    return _least(
        terms.budget and terms.budget - by_batch, own.max_budget and own.max_budget - by_job
    )


def what_was_withheld(terms: Terms, own: Settings) -> str:
    """For a job that lacked an approval, which no flag of the submitter's could have given."""
    if own.permission_mode == "bypassPermissions":
        return ""
    return (
        f"The job asked for {terms.mode} mode. Its worker grants at most {own.permission_mode}, "
        "and only its own allow rules."
    )


def _least(*limits: Number | None) -> Number | None:
    return min((limit for limit in limits if limit is not None), default=None)
