"""What teams, other vendors' agents, schedules and a fleet need. No program is run."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence

from ketch.config.layers import Configuration
from ketch.config.paths import Paths
from ketch.diagnosis.findings import Finding
from ketch.engine.profiles import Profile
from ketch.errors import KetchError
from ketch.features.cron import wording
from ketch.features.cron.timetable import Timetable
from ketch.features.fleet import temporal
from ketch.llm.providers import key_variable
from ketch.store.ledger import Ledger
from ketch.text import counted

_USUAL_PROGRAMS = {"claude_code": "claude", "codex": "codex"}
# A job may wait this long for another's place.
_OVERDUE_SECONDS = 15 * 60


def panes(config: Configuration, profiles: Sequence[Profile]) -> Iterator[Finding]:
    mode = config.settings.teammate_mode
    users = [f"the agent {each.name}" for each in profiles if each.transport == "tmux"]
    users += ["teammateMode"] if mode == "tmux" else []
    if path := shutil.which("tmux"):
        yield Finding("ok", "tmux", path)
    elif users:
        yield Finding("fail", "tmux", f"Missing, and needed by {', '.join(users)}.")
    else:
        yield Finding("warn", "tmux", "Missing, so there are no panes and no Terminal tool.")
    if mode == "iterm2" and shutil.which("it2") is None:
        yield Finding("fail", "iTerm2", "teammateMode iterm2 needs it2. Run: pip install it2")


def programs_of(profiles: Sequence[Profile], paths: Paths) -> Iterator[Finding]:
    for profile in profiles:
        name = profile.command[0] if profile.command else _USUAL_PROGRAMS[profile.provider]
        wanted = str(paths.project / os.path.expanduser(name)) if "/" in name else name  # noqa: PTH111
        if path := shutil.which(wanted):
            yield Finding("ok", "other agents", f"{profile.name} runs {path}")
        else:
            yield Finding("warn", "other agents", f"{profile.name} needs {name}, which is missing.")


async def schedules(ledger: Ledger, paths: Paths) -> list[Finding]:
    listed = await (await Timetable.open(ledger.database, paths)).listing()
    problems = []
    for each in listed:
        job, run = each.job, each.last_run
        outcome = run.outcome if run else "done"
        if outcome != "running" and job.due < time.time() - _OVERDUE_SECONDS:
            problems.append(f"Job {job.id} was due {wording.when(job.due)}. {wording.WHO_RUNS_IT}")
        if outcome not in ("running", "done"):
            problems.append(f"Job {job.id} last ended as {outcome}. See `ketch cron logs`.")
    found = [Finding("ok", "schedules", counted(len(listed), "job"))] if listed else []
    return found + [Finding("warn", "schedules", problem) for problem in problems]


def fleet(config: Configuration) -> Iterator[Finding]:
    settings, is_for_teams = config.settings.fleet, config.settings.teammate_mode == "fleet"
    if settings.address is None and not is_for_teams:
        return
    try:
        temporal.require_extra()
        address = temporal.address_of(settings)
    except KetchError as error:
        yield Finding("fail", "fleet", str(error))
        return
    variable = key_variable(settings.api_key or "")
    if variable and not os.environ.get(variable):
        yield Finding("fail", "fleet", f"fleet.apiKey reads ${variable}, which is not set.")
    elif is_for_teams and settings.remote is None:
        yield Finding("fail", "fleet", "teammateMode fleet needs the setting fleet.remote.")
    else:
        yield Finding("ok", "fleet", f"{address}, not contacted; `ketch fleet status` does that")
