"""Check what is asked for, and make a job of it."""

import os

from ketch.config.layers import Configuration
from ketch.config.settings import PermissionMode
from ketch.errors import UsageError
from ketch.features.cron import schedules, zones
from ketch.features.cron.records import SECRET_SETTINGS, Job
from ketch.text import well_formed

MAX_PROMPT_LENGTH = 20_000
_NOT_KEPT = ("permissionMode", "maxBudget", *SECRET_SETTINGS)


def draft(
    config: Configuration,
    schedule: str,
    prompt: str,
    now: float,
    *,
    mode: PermissionMode,
    budget: float | None,
    settings: dict[str, object],
) -> Job:
    """It keeps what the environment sets now, since any ketch may be the one to start it."""
    require_ledger(config)
    zone = zones.local_name()
    due = schedules.parse(schedule, zone).next_after(now)
    cwd = str(config.paths.cwd)
    if cwd != well_formed(cwd):
        raise UsageError("A job's folder must have a name that is valid UTF-8.")
    environment = next(layer.values for layer in config.layers if layer.name == "environment")
    named = environment | settings
    return Job(
        id=os.urandom(4).hex(),
        schedule=" ".join(schedule.split()),
        zone=zone,
        prompt=checked_prompt(prompt),
        project=str(config.paths.project),
        cwd=cwd,
        permission_mode=mode,
        budget=budget or config.settings.max_budget,
        settings={key: value for key, value in named.items() if key not in _NOT_KEPT},
        due=due,
        planned=now,
    )


def require_ledger(config: Configuration) -> None:
    if not config.settings.session_persist:
        raise UsageError("Jobs and their runs are stored, so they need sessionPersist to be true.")


def checked_prompt(prompt: str) -> str:
    prompt = well_formed(prompt).strip()
    if not prompt:
        raise UsageError("The prompt is empty. Say what the job should do.")
    if len(prompt) > MAX_PROMPT_LENGTH:
        raise UsageError(
            f"A job's prompt may have {MAX_PROMPT_LENGTH:,} characters, and this has "
            f"{len(prompt):,}. Put it in a file, and have the prompt name that."
        )
    return prompt
