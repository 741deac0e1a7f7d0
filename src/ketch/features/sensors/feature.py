import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from ketch.engine.features import add_commands
from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import After, Before
from ketch.engine.tools import Invocation, ToolResult
from ketch.errors import UsageError

if TYPE_CHECKING:
    from ketch.features.sensors.edits import EditChecks
    from ketch.features.sensors.goal import Goal


async def start(runtime: Runtime) -> None:
    sensors = Sensors(runtime)
    runtime.tools.add_before(Before.CHECKPOINT, sensors.before_call)
    runtime.tools.add_after(After.SENSORS, sensors.after_call)
    if runtime.settings.sensors:
        from ketch.features.sensors.ending import EndChecks

        ending = EndChecks(runtime, await sensors.edit_checks())
        runtime.seams.turn_openers.append(ending.open_turn)
        runtime.tools.add_before(Before.CHECKPOINT, ending.before_call)
        runtime.tools.add_after(After.SENSORS, ending.note_call)
        runtime.seams.stop_checks.append(ending.objection)
    if runtime.launch.until is not None:
        if not runtime.launch.until.strip():
            raise UsageError("--until needs a command.")
        sensors.set_goal(runtime.launch.until, is_lasting=True)
    runtime.seams.turn_openers.append(sensors.state_goal)
    runtime.seams.stop_checks.append(sensors.check_goal)
    add_commands(runtime, "ketch.features.sensors.commands", sensors)


class Sensors:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._edits: EditChecks | None = None
        self.goal: Goal | None = None

    async def edit_checks(self) -> "EditChecks":
        if self._edits is None:
            module = await asyncio.to_thread(import_module, "ketch.features.sensors.edits")
            self._edits = module.EditChecks(self._runtime)
        return self._edits

    async def before_call(self, call: Invocation) -> None:
        if call.access.writes:
            await (await self.edit_checks()).look_before(call)

    async def after_call(self, call: Invocation, result: ToolResult) -> ToolResult:
        return await self._edits.check(call, result) if self._edits else result

    def set_goal(self, command: str, is_lasting: bool) -> None:
        from ketch.features.sensors.goal import Goal

        self.goal = Goal(self._runtime, command, is_lasting)

    async def state_goal(self) -> None:
        if self.goal is not None:
            self.goal.state()

    async def check_goal(self) -> str | None:
        if (goal := self.goal) is None:
            return None
        objection = await goal.objection()
        if self.goal is not goal:  # the person changed it while it ran
            return None
        if goal.is_met and not goal.is_lasting:
            self.goal = None
        return objection
