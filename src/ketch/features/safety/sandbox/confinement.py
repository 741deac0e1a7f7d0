"""One command's stay in the sandbox."""

import logging
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ketch.features.safety.sandbox import availability, bubblewrap, gaps, limits, seatbelt
from ketch.features.safety.sandbox.limits import Limits
from ketch.features.safety.sandbox.placeholders import Placeholder
from ketch.features.safety.shell.model import Risk
from ketch.features.safety.standing import Standing
from ketch.features.safety.verdict import Verdict

log = logging.getLogger(__name__)

_MAX_STARTS = 8


def for_command(standing: Standing, verdict: Verdict, outputs: list[Path]) -> "Stay":
    only_reads = verdict.risk is Risk.SAFE
    work_out = partial(limits.work_out, standing, outputs, verdict)
    return Stay(work_out, None if only_reads else standing.workspace.root)


class Stay:
    def __init__(self, work_out: Callable[[], Limits], writable_project: Path | None) -> None:
        self._work_out = work_out
        self._writable_project = writable_project
        self._chores: list[gaps.Chore] = []
        self._starts = 0

    def enter(self) -> list[str]:
        self._starts += 1
        program = availability.program()
        assert program is not None
        if self._writable_project is not None:
            self._chores += gaps.close(self._writable_project)
        wanted = self._work_out()
        if sys.platform == "darwin":
            return [program, *seatbelt.arguments(wanted)]
        for path in wanted.reserved:
            if placeholder := Placeholder.hold(path):
                self._chores.append(placeholder.release)
        return [program, *bubblewrap.arguments(wanted)]

    def deserves_another_try(self, output: str) -> bool:
        return self._starts < _MAX_STARTS and bubblewrap.lost_a_path(output)

    def leave(self) -> None:
        chores, self._chores = self._chores, []
        for chore in chores:
            try:
                chore()
            except OSError as error:
                log.warning("Could not tidy up after the sandbox: %s", error)
