import re

from ketch.config.settings import READING_MODES
from ketch.engine.entries import TurnBegan, UserInput
from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import After
from ketch.engine.tools import Invocation, ToolResult
from ketch.llm.messages import Message

# Only a plain order works. Offered a way out, a small model says that nothing needs doing.
# So ketch, and not the model, decides from the prompt's words whether work was asked for.
_ORDER = r"(?:^|[.,;:!\n]|\b(?:and|then|please|you)\b)\s*(?:{})\b"
_ASKS_FOR_CHANGE = _ORDER.format(
    "fix|change|edit|add|create|write|rename|remove|update|implement|refactor|replace|make|correct"
)
_ASKS_FOR_COMMAND = _ORDER.format("run|execute|test")
_MAKE_THE_CHANGE = "You described a change but did not make it. Call Edit or Write now."
_RUN_THE_COMMAND = "You have not run the command. Call Bash now."
_MAX_REMINDERS = 2


async def start(runtime: Runtime) -> None:
    coach = _Coach(runtime)
    runtime.seams.turn_openers.append(coach.reset)
    runtime.tools.add_after(After.SENSORS, coach.watch)
    runtime.seams.stop_checks.append(coach.objection)


class _Coach:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._has_changed = False
        self._has_run_since = False

    async def reset(self) -> None:
        self._has_changed = self._has_run_since = False

    async def watch(self, call: Invocation, result: ToolResult) -> ToolResult:
        if call.access.writes and not result.is_error:
            self._has_changed, self._has_run_since = True, False
        elif call.access.command:
            self._has_run_since = True
        return result

    async def objection(self) -> str | None:
        if not self._runtime.lean:
            return None
        turn = self._runtime.turn
        if turn.denials or self._runtime.mode in READING_MODES:
            return None
        for wish, is_met, reminder in (
            (_ASKS_FOR_CHANGE, self._has_changed, _MAKE_THE_CHANGE),
            (_ASKS_FOR_COMMAND, self._has_run_since, _RUN_THE_COMMAND),
        ):
            given = turn.send_backs.get(reminder, 0)
            if not is_met and given < _MAX_REMINDERS and re.search(wish, self._prompt()):
                turn.send_backs[reminder] = given + 1
                turn.must_call = True
                return reminder
        return None

    def _prompt(self) -> str:
        entries = reversed(self._runtime.conversation.entries)
        latest = next(
            (entry for entry in entries if isinstance(entry, UserInput | TurnBegan)), None
        )
        if not isinstance(latest, UserInput):
            return ""  # mail has started this turn
        return Message("user", latest.blocks).text[:2000].lower()
