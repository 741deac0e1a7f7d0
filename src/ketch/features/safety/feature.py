import asyncio
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ketch.engine.runtime import Runtime
from ketch.engine.status import Status
from ketch.engine.toolpath import After, Before
from ketch.engine.tools import Confinement, Invocation, ToolResult

if TYPE_CHECKING:
    from ketch.features.safety.gate import Gate

_MODE_KEY = "safety.mode"
_SALT_KEY = "safety.salt"
_MODE_NOTES = {
    "plan": "Plan mode: only read. When you know what to do, call ExitPlanMode through Gateway, "
    'with args {"plan": "<Markdown>"}.',
    "deny": "Tools are off. Answer without calls.",
}


async def start(runtime: Runtime) -> None:
    safety = runtime.services[Safety] = Safety(runtime)
    runtime.tools.add_before(Before.PERMISSION, safety.check)
    runtime.tools.add_after(After.SENSORS, safety.explain)
    runtime.seams.turn_openers.append(safety.open_turn)
    runtime.seams.status_sources.append(safety.add_to_status)
    runtime.seams.confine = safety.confine


class Safety:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._gate: Gate | None = None
        self._announced = ""
        runtime.secrets.salt = runtime.conversation.recall(_SALT_KEY, str) or runtime.secrets.salt

    async def open_turn(self) -> None:
        runtime = self._runtime
        if runtime.conversation.recall(_SALT_KEY, str) is None:
            runtime.remember_with_note(_SALT_KEY, runtime.secrets.salt)
        self._announced = runtime.conversation.recall(_MODE_KEY, str) or ""
        self._announce_mode()

    async def check(self, call: Invocation) -> None:
        gate = await self.gate()
        self._announce_mode()
        await gate.check(call)

    async def confine(self, root: Path, is_approved: bool) -> Confinement | None:
        return await (await self.gate()).confine(root, is_approved)

    async def gate(self) -> "Gate":
        if self._gate is None:
            # Not needed before the first call, so it stays out of start-up.
            module = await asyncio.to_thread(import_module, "ketch.features.safety.gate")
            self._gate = self._gate or module.Gate(self._runtime)
        return self._gate

    async def explain(self, call: Invocation, result: ToolResult) -> ToolResult:
        self._announce_mode()
        return self._gate.explain(call, result) if self._gate else result

    async def add_to_status(self, status: Status) -> None:
        from ketch.features.safety.sandbox import availability

        setting = self._runtime.settings.sandbox
        if setting == "off" or (setting, status.mode) == ("auto", "bypassPermissions"):
            status.sandbox = "off"
        else:
            problem = await asyncio.to_thread(availability.problem)
            status.sandbox = "unavailable" if problem else setting

    def _announce_mode(self) -> None:
        runtime = self._runtime
        note = _MODE_NOTES.get(runtime.mode, "")
        if note != self._announced:
            self._announced = note
            runtime.tell_model(note or "The earlier limit on tools is lifted.", topic="mode")
            runtime.remember_with_note(_MODE_KEY, note)
