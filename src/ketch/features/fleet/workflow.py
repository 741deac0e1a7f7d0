"""All that Temporal knows of a job: a workflow with one activity, and the ids to look up."""

import re
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

WORKFLOW = "KetchJob"
ACTIVITY = "ketch_run_job"
ID_PREFIX = "ketch-"
MAX_ATTEMPTS = 10
_LONGEST_ATTEMPT = timedelta(days=7)
_RETRIES = RetryPolicy(maximum_attempts=MAX_ATTEMPTS, maximum_interval=timedelta(seconds=60))


@dataclass(frozen=True)
class Ticket:
    order: str
    # Empty for a schedule, each of whose firings is a job of its own.
    job: str
    # An attempt that is silent for this long counts as dead.
    patience_seconds: float


def firing_in(workflow_id: str) -> str:
    """Temporal ends the id of a schedule's workflow with its time, which gives 20260131-090000."""
    digits = "".join(re.findall(r"\d", workflow_id))[-14:]
    return f"{digits[:8]}-{digits[8:]}"


@workflow.defn(name=WORKFLOW, sandboxed=False)
class JobWorkflow:
    @workflow.run
    async def run(self, ticket: Ticket) -> None:
        await workflow.execute_activity(
            ACTIVITY,
            ticket,
            start_to_close_timeout=_LONGEST_ATTEMPT,
            heartbeat_timeout=timedelta(seconds=ticket.patience_seconds),
            retry_policy=_RETRIES,
        )
