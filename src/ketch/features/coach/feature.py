from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import After
from ketch.engine.tools import Invocation, ToolResult

_NOTHING_DONE = (
    "No file has changed yet. If the task asks for a change, make it now with a tool call. "
    "If it was only a question, repeat your answer."
)
_UNCHECKED = "You changed a file. If the task names a command to run, run it now with Bash."
_LAST_CALL_FAILED = "Your last call failed. Fix the cause with a tool call, or say that you cannot."


async def start(runtime: Runtime) -> None:
    if runtime.lean:
        coach = _Coach(runtime)
        runtime.seams.turn_openers.append(coach.reset)
        runtime.tools.add_after(After.SENSORS, coach.watch)
        runtime.seams.stop_checks.append(coach.objection)


class _Coach:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._due: str | None = None

    async def reset(self) -> None:
        self._due = _NOTHING_DONE

    async def watch(self, call: Invocation, result: ToolResult) -> ToolResult:
        if result.is_error:
            self._due = _LAST_CALL_FAILED
        elif call.access.writes:
            self._due = _UNCHECKED
        elif not call.tool.read_only:
            self._due = None
        return result

    async def objection(self) -> str | None:
        """Each reminder is given once a turn, and none after a refusal."""
        turn = self._runtime.turn
        cannot_act = turn.denials or self._runtime.settings.permission_mode in ("plan", "deny")
        if self._due is None or self._due in turn.send_backs or cannot_act:
            return None
        turn.send_backs[self._due] = 1
        return self._due
