"""A command that must pass before a turn may end."""

from ketch.config.settings import READING_MODES, Sensor
from ketch.engine.events import Notice
from ketch.engine.runtime import Runtime
from ketch.errors import LimitError
from ketch.features.sensors import undoable
from ketch.text import counted, one_line, well_formed

MAX_ROUNDS = 50
MAX_IDLE_ROUNDS = 3
_SECONDS = 3600
_ROUNDS = "goal"


class Goal:
    def __init__(self, runtime: Runtime, command: str, is_lasting: bool) -> None:
        self._runtime = runtime
        self.shown = one_line(runtime.secrets.redact(well_formed(command)), 300)
        self._sensor = Sensor(name=f"`{self.shown}`", command=command, timeout=_SECONDS)
        # It holds for every turn, and not only until it has been met.
        self.is_lasting = is_lasting
        self.is_met = False
        self._idle_rounds = 0
        self._calls_by_then = 0

    def state(self) -> None:
        self._idle_rounds = 0
        self._runtime.tell_model(f"When you finish, `{self.shown}` is run, and must pass.")

    async def objection(self) -> str | None:
        runtime = self._runtime
        if runtime.mode in READING_MODES:
            runtime.warn(f"`{self.shown}` is not checked in {runtime.mode} mode.")
            return None
        runtime.bus.emit(Notice(f"Checking: {self.shown}"))
        failure = await undoable.run(runtime, self._sensor, [], is_approved=True)
        self.is_met = failure is None
        if failure is None:
            runtime.bus.emit(Notice("It passes."))
            return None
        rounds = runtime.turn.send_backs[_ROUNDS] = runtime.turn.send_backs.get(_ROUNDS, 0) + 1
        calls = len(runtime.conversation.call_ids)
        is_idle = rounds > 1 and calls == self._calls_by_then
        self._idle_rounds, self._calls_by_then = self._idle_rounds + 1 if is_idle else 0, calls
        if self._idle_rounds >= MAX_IDLE_ROUNDS:
            raise LimitError(f"The agent has stopped trying, and {failure}")
        if rounds > MAX_ROUNDS:
            raise LimitError(f"After {counted(MAX_ROUNDS, 'more attempt')}, {failure}")
        runtime.bus.emit(Notice(f"It failed ({failure.ending}), so the agent goes on."))
        return f"You cannot finish yet. {failure}\nFix the cause. Do not weaken the check."
