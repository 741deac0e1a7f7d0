"""What Temporal knows of a queue's workers and jobs."""

import time
from typing import Literal

import msgspec
from temporalio.api.enums.v1 import PendingActivityState, TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowExecutionStatus

from ketch.config.settings import FleetSettings
from ketch.features.fleet import workflow
from ketch.features.fleet.temporal import ANSWER_TIME, explained

# A worker asks for work at least once a minute. Temporal remembers it for five.
_GONE_AFTER_SECONDS = 90
_KINDS = (TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW, TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY)


class WorkerRow(msgspec.Struct, frozen=True):
    name: str
    seen_seconds_ago: int


class JobRow(msgspec.Struct, frozen=True):
    name: str
    state: Literal["queued", "running"]
    attempt: int
    worker: str | None


async def workers(client: Client, fleet: FleetSettings) -> list[WorkerRow]:
    seen: dict[str, int] = {}
    for kind in _KINDS:
        request = DescribeTaskQueueRequest(
            namespace=fleet.namespace, task_queue=TaskQueue(name=fleet.queue), task_queue_type=kind
        )
        with explained(fleet):
            answer = await client.workflow_service.describe_task_queue(request, timeout=ANSWER_TIME)
        for poller in answer.pollers:
            seen[poller.identity] = max(
                seen.get(poller.identity, 0), poller.last_access_time.seconds
            )
    now = int(time.time())
    rows = [WorkerRow(name, max(0, now - then)) for name, then in sorted(seen.items())]
    return [row for row in rows if row.seen_seconds_ago <= _GONE_AFTER_SECONDS]


async def open_jobs(client: Client, fleet: FleetSettings) -> list[str]:
    """The ids of their workflows, oldest first."""
    query = f"WorkflowType = '{workflow.WORKFLOW}' AND ExecutionStatus = 'Running'"
    with explained(fleet):
        found = [each async for each in client.list_workflows(query, rpc_timeout=ANSWER_TIME)]
    found.sort(key=lambda each: each.start_time)
    return [each.id for each in found if each.task_queue == fleet.queue]


async def job(client: Client, fleet: FleetSettings, workflow_id: str) -> JobRow | None:
    """None if it has just ended."""
    with explained(fleet):
        described = await client.get_workflow_handle(workflow_id).describe(rpc_timeout=ANSWER_TIME)
    if described.status != WorkflowExecutionStatus.RUNNING:
        return None
    name = workflow_id.removeprefix(workflow.ID_PREFIX)
    for pending in described.raw_description.pending_activities:
        if pending.state == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED:
            return JobRow(name, "running", pending.attempt, pending.last_worker_identity)
        return JobRow(name, "queued", pending.attempt, None)
    return JobRow(name, "queued", 1, None)
