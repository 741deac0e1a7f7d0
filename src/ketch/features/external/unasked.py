"""Judge a call that a program has made without asking. It is too late to refuse that one."""

from ketch.engine.runtime import Runtime
from ketch.features.external.program import UNKNOWN_TOOL, ProgramError
from ketch.features.safety.feature import Safety
from ketch.features.safety.shell.model import Risk
from ketch.features.safety.verdict import Subject
from ketch.text import one_line


class Unasked:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._has_warned = False

    async def review(self, subject: Subject) -> None:
        """One that ketch would have refused ends the turn."""
        if subject.internal or subject.tool.startswith(UNKNOWN_TOOL):
            return  # such as a to-do list: nothing says that it has done harm
        safety: Safety = self._runtime.services[Safety]
        verdict = await (await safety.gate()).verdict_on(subject)
        what = f"{subject.tool} {one_line(subject.access.summary, 80)}".strip()
        if verdict.behavior == "deny":
            raise ProgramError(
                f"The program ran {what} without asking, and was stopped: {verdict.reason}. "
                "Set it to ask first."
            )
        may_change = bool(subject.access.writes) or verdict.risk not in (None, Risk.SAFE)
        if verdict.behavior == "ask" and may_change and not self._has_warned:
            self._has_warned = True
            told = f"The program ran {what} without asking, so undo misses it. Set it to ask first."
            self._runtime.warn(self._runtime.secrets.redact(told))
