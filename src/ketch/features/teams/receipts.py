"""Keep count of what a worker's turns come to."""

from collections.abc import Iterable
from pathlib import Path

from ketch.engine.entries import Checkpoint, path_of
from ketch.engine.events import Result
from ketch.engine.runtime import Runtime
from ketch.engine.status import Receipt
from ketch.engine.toolpath import After
from ketch.engine.tools import Invocation, ToolResult
from ketch.engine.turn import CheckRun
from ketch.text import well_formed

MAX_FILES = 1000


def total(costs: Iterable[float | None]) -> float | None:
    """None if any is unknown."""
    listed = list(costs)
    return None if None in listed else sum(filter(None, listed), 0.0)


class Tally:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._since = 0
        self._written: set[Path] = set()
        # Of all its turns, with the latest one's outcome.
        self.whole = Receipt(outcome="done")
        runtime.services[Tally] = self
        runtime.tools.add_after(After.SENSORS, self._note_call)

    def begin(self) -> None:
        self._since, self._written = len(self._runtime.conversation.entries), set()

    def end(self, result: Result) -> Receipt:
        checks = [CheckRun(*each) for each in self._runtime.turn.checks.items()]
        receipt = Receipt(
            outcome=result.outcome,
            error=result.error,
            cost_usd=result.total_cost_usd,
            files_changed=self._files_changed(),
            checks=checks,
        )
        earlier = self.whole
        self.whole = Receipt(
            outcome=receipt.outcome,
            error=receipt.error,
            cost_usd=total([earlier.cost_usd, receipt.cost_usd]),
            files_changed=sorted({*earlier.files_changed, *receipt.files_changed})[:MAX_FILES],
            checks=list({each.name: each for each in (*earlier.checks, *checks)}.values()),
        )
        return receipt

    def note_written(self, paths: Iterable[Path]) -> None:
        self._written.update(paths)

    async def _note_call(self, call: Invocation, result: ToolResult) -> ToolResult:
        if not result.is_error:
            self.note_written(call.access.writes)
        return result

    def _files_changed(self) -> list[str]:
        runtime, paths = self._runtime, set(self._written)
        entries = runtime.conversation.entries[self._since :]
        for checkpoint in (each for each in entries if isinstance(each, Checkpoint)):
            for change in checkpoint.changes:
                if any(state and state.kind != "folder" for state in (change.before, change.after)):
                    paths.add(path_of(change.path, runtime.config.paths.project))
        root = runtime.workspace.root
        shown = (path.relative_to(root) if path.is_relative_to(root) else path for path in paths)
        return sorted(well_formed(str(path)) for path in shown)[:MAX_FILES]
