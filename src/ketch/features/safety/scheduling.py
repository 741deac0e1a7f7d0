"""A job outlasts the session and has rights of its own, so adding one asks in every mode."""

import re
from collections.abc import Iterator

from ketch.engine.tools import Access
from ketch.features.safety.shell.model import Analysis
from ketch.features.safety.verdict import Finding

TOOL = "CronCreate"
_STARTS_KETCH = re.compile(r"ketch|python[\d.]*|uvx?|pipx|poetry|pdm")


def of_call(access: Access) -> Finding:
    """The summary has the job's terms, which its arguments give only in part."""
    reason = f"the prompt will run unattended until it is removed: {access.summary}"
    return Finding("ask", reason.removesuffix(": "), is_firm=True)


def of_command(analysis: Analysis) -> Iterator[Finding]:
    texts = [text for part in analysis.parts for text in (part.text, *part.aliases)]
    if any(map(_adds_job, texts)):
        yield Finding("ask", "it schedules a job, which always needs approval", is_firm=True)


def _adds_job(text: str) -> bool:
    words = [word.rpartition("/")[2] for word in text.split()]
    if not words or not _STARTS_KETCH.fullmatch(words[0]):
        return False
    remaining = iter(words)  # in this order, with any flags between them
    return all(wanted in remaining for wanted in ("ketch", "cron", "add"))
