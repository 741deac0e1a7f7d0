"""After an edit: the syntax errors that it made, and what formatters and linters say."""

import asyncio
from pathlib import Path

import msgspec

from ketch.config import encoding
from ketch.config.settings import Sensor
from ketch.engine import checks, diffs, syntax
from ketch.engine.checks import Failure
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Invocation, ToolResult
from ketch.features.sensors import syntax_errors, undoable
from ketch.features.sensors.mistakes import Mistake
from ketch.text import one_line, well_formed

_MAX_SHOWN_DIFF = 1500


class EditChecks:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._sensors = [sensor for sensor in runtime.settings.sensors if sensor.on == "edit"]
        # Calls that write never run side by side, so there is one at most.
        self._before: tuple[str, list[str | None]] = ("", [])
        # By a sensor's position, the files that it failed on when it last ran.
        self.failing: dict[int, set[Path]] = {}
        self._unusable: set[str] = set()

    async def look_before(self, call: Invocation) -> None:
        paths = call.access.writes
        if self._sensors or any(map(syntax_errors.can_check, paths)):
            self._before = (call.id, await asyncio.to_thread(lambda: list(map(_text_of, paths))))

    async def check(self, call: Invocation, result: ToolResult) -> ToolResult:
        (call_id, earlier), self._before = self._before, ("", [])
        if call_id != call.id or result.is_error:
            return result
        remarks: list[str] = []
        for path, before in zip(call.access.writes, earlier, strict=True):
            written, mistakes = await asyncio.to_thread(self._new_mistakes, path, before)
            remarks += map(self._remark, mistakes)
            if not any(each.is_certain for each in mistakes):
                remarks += await self._sense(path, written)
                continue
            call.broke_syntax = True
            for position in self._about(path):
                self.failing.setdefault(position, set()).add(path)  # it has yet to pass
        return msgspec.structs.replace(result, text="\n".join([result.text, *remarks]))

    async def still_failing(self) -> list[Failure]:
        """A command, or an edit of another file, may have cured them since."""
        failures = []
        for position, paths in self.failing.items():
            for path in sorted(paths):
                is_there = path.is_relative_to(self._runtime.workspace.root) and path.is_file()
                if is_there and (failure := await self._run(position, path, is_in_call=False)):
                    failures.append(failure)
        return failures

    def is_usable(self, sensor: Sensor, failure: Failure | None) -> bool:
        """A sensor whose program is missing is named once, and left out from then on."""
        if failure and failure.could_not_start and sensor.command not in self._unusable:
            self._unusable.add(sensor.command)
            cause = one_line(failure.output or failure.ending, 300)
            self._runtime.warn(f"The sensor {sensor.name} cannot run, and is left out: {cause}")
        return sensor.command not in self._unusable

    def _new_mistakes(self, path: Path, before: str | None) -> tuple[str | None, list[Mistake]]:
        after = _text_of(path)
        return after, syntax_errors.new_ones(path, before or "", after) if after else []

    def _remark(self, mistake: Mistake) -> str:
        kind = "Syntax error" if mistake.is_certain else "Likely syntax error"
        text = one_line(self._runtime.secrets.redact(mistake.text))
        return f"[{kind} at line {mistake.line}: {mistake.message}] {text}"

    def _about(self, path: Path) -> list[int]:
        root = self._runtime.workspace.root
        numbered = enumerate(self._sensors)
        return [at for at, sensor in numbered if checks.matching(sensor, [path], root)]

    async def _sense(self, path: Path, written: str | None) -> list[str]:
        positions = self._about(path)
        if not positions:
            return []
        failures = [await self._run(position, path, is_in_call=True) for position in positions]
        change = await asyncio.to_thread(self._change_by_sensors, path, written)
        return [*change, *(f"[The edit was made, but {each}]" for each in failures if each)]

    async def _run(self, position: int, path: Path, is_in_call: bool) -> Failure | None:
        sensor = self._sensors[position]
        failing = self.failing.setdefault(position, set())
        failing.discard(path)
        if not self.is_usable(sensor, None):
            return None
        run = checks.run if is_in_call else undoable.run
        failure = await run(self._runtime, sensor, [path])
        if failure is None or not self.is_usable(sensor, failure):
            return None
        failing.add(path)
        return failure

    def _change_by_sensors(self, path: Path, written: str | None) -> list[str]:
        """The model's next old_string must match what is there now."""
        now = _text_of(path)
        if written is None or now is None or now == written:
            return []
        diff = diffs.unified("", *map(self._runtime.secrets.redact, (written, now)))
        hunks = diff[diff.find("@@") :].rstrip("\n")
        if len(hunks) > _MAX_SHOWN_DIFF:
            return ["[A formatter then changed much of it. Read it before you edit it again.]"]
        return [f"[A formatter then changed it:]\n{hunks}"]


def _text_of(path: Path) -> str | None:
    try:
        if not path.is_file() or path.stat().st_size > syntax.MAX_SOURCE_BYTES:
            return None
        data = path.read_bytes()
    except OSError:
        return None  # the edit itself will name the cause
    detected = encoding.detect(data)
    return well_formed(detected.decode_for_reading(data)) if detected else None
