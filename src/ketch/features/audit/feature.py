import time
from typing import Any

import msgspec

from ketch.engine import arguments
from ketch.engine.events import MAIN_AGENT
from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import CallOutcome
from ketch.engine.tools import Invocation
from ketch.errors import ToolError
from ketch.features.audit import log
from ketch.features.audit.log import Record
from ketch.llm.messages import ToolCall
from ketch.store.ledger import new_id
from ketch.text import one_line, well_formed

# The session has the whole of a longer value, such as a file's content.
MAX_VALUE_CHARACTERS = 10_000


async def start(runtime: Runtime) -> None:
    await runtime.database.migrate(log.OWNER, log.MIGRATIONS)
    runtime.tools.watchers.append(_Auditor(runtime))


def _input_of(call: ToolCall) -> Any:
    try:
        return arguments.parse(call.arguments)
    except ToolError:
        return call.arguments


class _Auditor:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._running: dict[str, Record] = {}

    def starting(self, invocation: Invocation) -> None:
        self._running[invocation.id] = self._record(invocation)
        if not invocation.tool.read_only:
            self._save(self._running[invocation.id])

    def ended(self, call: ToolCall, invocation: Invocation | None, outcome: CallOutcome) -> None:
        record = self._running.pop(call.id, None)
        if record is None and invocation is not None:
            record = self._record(invocation)
        record = record or self._undecided(call.id, call.name, "", _input_of(call))
        record.outcome = outcome
        record.duration_ms = round((time.time() - record.time) * 1000)
        self._save(record)

    def _record(self, call: Invocation) -> Record:
        record = self._undecided(call.id, call.tool.name, call.access.summary, call.input)
        record.sandboxed = call.confinement is not None
        # "ask" is a hook's wish that was never answered.
        if call.decision is not None and call.decision.behavior != "ask":
            record.decision, record.decided_by = call.decision.behavior, call.decision.by
            record.reason = self._cleaned(call.decision.reason)
        return record

    def _undecided(self, call_id: str, tool: str, summary: str, given: Any) -> Record:
        worker = self._runtime.launch.worker
        agent = worker.address if worker else MAIN_AGENT
        origin = (new_id(), time.time(), self._runtime.conversation.id, agent, call_id)
        call = (self._cleaned(tool), one_line(self._cleaned(summary), 200), self._cleaned(given))
        return Record(*origin, *call, "none", "nobody", "", sandboxed=False)

    def _cleaned(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._cleaned(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._cleaned(item) for item in value]
        if not isinstance(value, str):
            return value
        text = self._runtime.secrets.redact(well_formed(value[: 2 * MAX_VALUE_CHARACTERS]))
        return text if len(text) <= MAX_VALUE_CHARACTERS else f"{text[:MAX_VALUE_CHARACTERS]}[...]"

    def _save(self, record: Record) -> None:
        now = msgspec.structs.replace(record)
        self._runtime.database.add_to_next_write(lambda db: log.save(db, now))
