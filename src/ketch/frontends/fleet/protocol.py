"""Between a job's process and the one that started it. It is no public interface.

An assignment is the first line of stdin, and the end of stdin stops the job. stdout has
heartbeats, and last a result or a fault.
"""

from typing import Any, Literal

import msgspec

from ketch.engine.workers import Heartbeat
from ketch.features.fleet.jobs import Job, JobResult

# All that Temporal is told of a failure.
FaultKind = Literal["remote", "superseded", "no_order", "died", "stopped"]


class Assignment(msgspec.Struct, frozen=True, kw_only=True, tag_field="type"):
    # Settings are read as from this folder, with these flags.
    cwd: bytes
    flags: dict[str, Any]
    trust: bool
    bare: bool


class AtHome(Assignment, frozen=True, tag="home"):
    job: Job


class Abroad(Assignment, frozen=True, tag="abroad"):
    order: str
    # A job's name, or else the time of a schedule's firing.
    job: str
    firing: str
    attempt: int


class Finished(msgspec.Struct, frozen=True, tag_field="type", tag="result"):
    result: JobResult


class Fault(msgspec.Struct, frozen=True, tag_field="type", tag="fault"):
    """The attempt has come to no result."""

    kind: FaultKind
    text: str


Ending = Finished | Fault
Report = Heartbeat | Finished | Fault
