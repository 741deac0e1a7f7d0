"""Jobs and runs as people and models read them."""

import time

import msgspec

from ketch.features.cron.records import Job, Run
from ketch.features.cron.timetable import Listed
from ketch.text import dollars, one_line, printable

WHO_RUNS_IT = "It runs while a ketch session is open, or under `ketch cron daemon`."


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(moment))


def budget(amount: float | None) -> str:
    return "no budget" if amount is None else f"up to ${amount:g} a run"


def terms(job: Job) -> str:
    """All that it runs with."""
    parts = [f"in {job.cwd}", f"mode {job.permission_mode}", budget(job.budget)]
    parts += [f"{key} {_plain(value)}" for key, value in job.settings.items()]
    parts += [flag for flag, is_set in (("--trust", job.trust), ("--bare", job.bare)) if is_set]
    return ", ".join(parts)


def timing(job: Job) -> str:
    has_zone = job.zone and not job.schedule.lower().startswith("@every")
    return f"{job.schedule} ({job.zone})" if has_zone else job.schedule


def added(job: Job) -> str:
    return f"Added job {job.id}: {timing(job)}, {terms(job)}.\nFirst run: {when(job.due)}."


def listing(jobs: list[Listed], now: float) -> str:
    blocks = []
    for each in jobs:
        job, last = each.job, each.last_run
        state = "due now" if job.due <= now else f"next {when(job.due)}"
        state += f"  last: {last.outcome}, {when(last.started)}" if last else ""
        lines = [f"{job.id}  {timing(job)}  {state}", one_line(job.prompt, 200), terms(job)]
        blocks.append("\n  ".join(lines))
    return printable("\n".join(blocks))


def log_entry(run: Run) -> str:
    facts = [when(run.started), f"job {run.job_id}", run.outcome]
    facts += [] if run.cost_usd is None else [dollars(run.cost_usd)]
    facts.append(f"session {run.session_id[:8]}")
    details = [one_line(text, 300) for text in (run.error, run.result) if text]
    return printable("\n  ".join(["  ".join(facts), *details]))


def notice(run: Run) -> str:
    ending = "is done" if run.outcome == "done" else f"ended ({run.outcome})"
    said = one_line(run.error or run.result, 400)
    heading = f"Scheduled job {run.job_id} {ending}, {when(run.ended or run.started)}"
    pointer = f"See `ketch session show {run.session_id[:8]}`."
    return printable(f"{heading}: {said}\n{pointer}" if said else f"{heading}. {pointer}")


def _plain(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
