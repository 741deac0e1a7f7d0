"""The checks that must pass before a turn that changed files may end."""

from pathlib import Path

from ketch.config.settings import Sensor
from ketch.engine import checks
from ketch.engine.checks import Failure
from ketch.engine.entries import Checkpoint, path_of, turn_starts
from ketch.engine.events import Notice
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Invocation, ToolResult
from ketch.errors import KetchError, ToolError
from ketch.features.sensors import undoable
from ketch.features.sensors.edits import EditChecks
from ketch.text import counted

_SEND_BACKS = "sensors"
_ADVICE = "Fix the cause. Do not weaken the check; if it cannot pass, say why."


class EndChecks:
    def __init__(self, runtime: Runtime, edits: EditChecks) -> None:
        self._runtime = runtime
        self._edits = edits
        self._sensors = [sensor for sensor in runtime.settings.sensors if sensor.on == "stop"]
        self._begin_afresh()
        # A worker's first turn may go on with one that a crash cut short.
        starts = turn_starts(runtime.conversation.entries) if runtime.launch.worker else []
        self._unchecked_from = starts[-1] if starts else None

    def _begin_afresh(self) -> None:
        self._since = len(self._runtime.conversation.entries)
        self._edited: set[Path] = set()
        # A call ran that may have changed files, and nothing recorded which.
        self._is_unsure = False
        self._edits.failing.clear()

    async def open_turn(self) -> None:
        self._begin_afresh()
        if self._unchecked_from is not None:
            self._since, self._unchecked_from = self._unchecked_from, None

    async def before_call(self, call: Invocation) -> None:
        """Once a worktree is left, its work is out of the checks' reach."""
        if call.tool.name == "ExitWorktree" and (objection := await self.objection()):
            raise ToolError(objection)

    async def note_call(self, call: Invocation, result: ToolResult) -> ToolResult:
        if call.access.writes:
            self._edited.update([] if result.is_error else call.access.writes)
        elif call.may_change_files and not call.access.is_like_an_edit:
            self._is_unsure |= call.close_bracket is None
        return result

    async def objection(self) -> str | None:
        runtime = self._runtime
        failures = await self._edits.still_failing()
        for sensor in [] if failures else self._sensors:
            failures += filter(None, [await self._run(sensor)])
        if not failures:
            self._begin_afresh()  # if something else sends it back, only new changes count
            return None
        report = "\n\n".join(map(str, failures))
        sent_back = runtime.turn.send_backs.get(_SEND_BACKS, 0)
        if sent_back >= runtime.settings.sensor_retries:
            # So that it knows in the next turn.
            runtime.tell_model(f"That turn was reported as failed. {report}")
            raise KetchError(f"After {counted(sent_back, 'more attempt')}, the check {report}")
        runtime.turn.send_backs[_SEND_BACKS] = sent_back + 1
        names = ", ".join(dict.fromkeys(failure.name for failure in failures))
        runtime.bus.emit(Notice(f"{names} failed, so the agent goes on."))
        return f"You cannot finish yet. The check {report}\n{_ADVICE}"

    async def _run(self, sensor: Sensor) -> Failure | None:
        changed, is_unsure = self._changes()
        files = checks.matching(sensor, changed, self._runtime.workspace.root)
        present = [file for file in files if file.is_file()]
        is_due = bool(present) if checks.names_files(sensor) else bool(files) or is_unsure
        if not is_due or not self._edits.is_usable(sensor, None):
            return None
        self._runtime.bus.emit(Notice(f"Checking: {sensor.name}"))
        return await undoable.run(self._runtime, sensor, present)

    def _changes(self) -> tuple[list[Path], bool]:
        runtime = self._runtime
        entries = runtime.conversation.entries[self._since :]
        checkpoints = [entry for entry in entries if isinstance(entry, Checkpoint)]
        names = [change.path for each in checkpoints for change in each.changes]
        project = runtime.config.paths.project
        recorded = {path_of(name, project) for name in names}
        is_unsure = self._is_unsure or any(each.gaps for each in checkpoints)
        return sorted(self._edited | recorded), is_unsure
