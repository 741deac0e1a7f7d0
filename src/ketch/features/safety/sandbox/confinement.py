"""One command's stay in the sandbox."""

import logging
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ketch.features.safety.sandbox import availability, bubblewrap, limits, seatbelt
from ketch.features.safety.sandbox.limits import Limits
from ketch.features.safety.sandbox.placeholders import Placeholder
from ketch.features.safety.shell.model import Risk
from ketch.features.safety.standing import Standing
from ketch.features.safety.verdict import Verdict

log = logging.getLogger(__name__)


def for_command(standing: Standing, verdict: Verdict, outputs: list[Path]) -> "Stay":
    only_reads = verdict.risk is Risk.SAFE
    work_out = partial(limits.work_out, standing, outputs, only_reads, verdict.sees_processes)
    return Stay(work_out, standing.workspace.root / ".git")


class Stay:
    def __init__(self, work_out: Callable[[], Limits], git_folder: Path) -> None:
        self._work_out = work_out
        self._placeholders: list[Placeholder] = []
        # It would point git at other settings, and git allows no placeholder in its stead.
        self._stray: Path | None = git_folder / "commondir"
        if os.path.lexists(git_folder / "commondir"):
            self._stray = None

    def enter(self) -> list[str]:
        program = availability.program()
        assert program is not None
        wanted = self._work_out()
        if sys.platform == "darwin":
            return [program, *seatbelt.arguments(wanted)]
        for path in wanted.reserved:
            if placeholder := Placeholder.hold(path):
                self._placeholders.append(placeholder)
        return [program, *bubblewrap.arguments(wanted)]

    def leave(self) -> None:
        chores = [placeholder.release for placeholder in self._placeholders]
        self._placeholders = []
        if self._stray is not None and os.path.lexists(self._stray):
            chores.append(self._stray.unlink)
        for chore in chores:
            try:
                chore()
            except OSError as error:
                log.warning("Could not tidy up after the sandbox: %s", error)
