"""What a job is, and what it comes to. Both are stored formats: only add to them."""

import hashlib
import re
import time
from typing import Literal

import msgspec

from ketch.engine.status import Receipt
from ketch.engine.worktrees import BRANCH_PREFIX

JobId = str | int
_NAME_CHARACTERS = 32


def digest_of(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


class Task(msgspec.Struct, frozen=True, omit_defaults=True):
    """A line of a batch's file."""

    id: JobId
    prompt: str
    agent: str | None = None
    model: str | None = None
    until: str | None = None

    @property
    def key(self) -> str:
        """7 and "7" are one job."""
        return str(self.id)


class Job(msgspec.Struct, frozen=True):
    task: Task
    # The jobs of one batch share a budget.
    batch: str
    # The commit that it starts from, unless it has begun already.
    base: str
    # Where it works, from the project's root.
    folder: str = "."
    # A job that is run again with another turn gets its prompt as the conversation's next.
    turn: str = ""

    @property
    def name(self) -> str:
        return name_of(self.batch, self.task.id)

    @property
    def branch(self) -> str:
        return BRANCH_PREFIX + self.name

    @property
    def request(self) -> str:
        """Tells a prompt that the conversation has had from one that it has not."""
        return digest_of(self.turn, self.task.prompt)


class JobResult(Receipt, frozen=True):
    """A line of a batch's results. Its cost is that of all the job's runs."""

    id: JobId
    batch: str
    result: str = ""
    # These are None for a job that never began.
    branch: str | None = None
    commit: str | None = None
    base: str | None = None
    session_id: str | None = None
    finished: float = msgspec.field(default_factory=time.time)

    @classmethod
    def lacking(
        cls, job: Job, error: str, outcome: Literal["died", "interrupted"] = "died"
    ) -> "JobResult":
        """For a job that has given none. What it has cost is then unknown."""
        return cls(job.task.id, job.batch, outcome=outcome, error=error, cost_usd=None)


def name_of(batch: str, job_id: JobId) -> str:
    """It is fit for a branch and a folder, also where case does not count."""
    plain = "-".join(re.findall(r"[a-z0-9]+", str(job_id).lower()))[:_NAME_CHARACTERS].strip("-")
    if plain == str(job_id):
        return f"{batch}-{plain}"
    # No plain id has an underscore, so none can be taken for this.
    return f"{batch}-{plain}_{digest_of(str(job_id))[:8]}"
