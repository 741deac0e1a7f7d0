"""A job, and one run of it. `ketch cron` prints them with --json."""

from typing import Any, Literal

import msgspec

from ketch.config.settings import PermissionMode
from ketch.engine.events import Outcome

# These may hold a key, so no job keeps them, and they come from whoever starts a run.
SECRET_SETTINGS = ("fleet", "webSearch")
RunOutcome = Outcome | Literal["running", "died"]


class Job(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    schedule: str
    # Empty where the local zone has no name.
    zone: str
    prompt: str
    project: str
    cwd: str
    permission_mode: PermissionMode
    budget: float | None = None
    # The other settings that were named when it was added, as in a settings file.
    settings: dict[str, Any] = {}
    trust: bool = False
    bare: bool = False
    # When it next fires, and when that was worked out.
    due: float
    planned: float

    def flags(self) -> dict[str, object]:
        budget = {} if self.budget is None else {"maxBudget": self.budget}
        return self.settings | budget | {"permissionMode": self.permission_mode}


class Run(msgspec.Struct, frozen=True):
    session_id: str
    job_id: str
    project: str
    started: float
    ended: float | None = None
    outcome: RunOutcome = "running"
    # The start of its answer.
    result: str = ""
    error: str | None = None
    cost_usd: float | None = None
    pid: int | None = None
