"""The stage on the tool path that puts filtered output in the place of raw output."""

import asyncio
import logging
from pathlib import Path

import msgspec

from ketch.engine.events import Notice
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Invocation, RawOutput, ToolResult
from ketch.features.filters import gains
from ketch.features.filters.catalog import Catalog
from ketch.features.filters.shortening import Outcome, shorten
from ketch.store.outputs import append_output
from ketch.text import byte_length, well_formed

log = logging.getLogger(__name__)


class Stage:
    def __init__(self, runtime: Runtime, is_debugging: bool) -> None:
        self._runtime = runtime
        self._catalog = Catalog.of(runtime.config)
        self._is_debugging = is_debugging
        # Calls run side by side, and the catalog is for one thread at a time.
        self._turn = asyncio.Lock()

    async def run(self, call: Invocation, result: ToolResult, raw: RawOutput) -> ToolResult:
        if not result.text.startswith(raw.shown):
            # Redaction has changed the text, and the mark must not bring a secret back.
            shown = await asyncio.to_thread(self._runtime.secrets.redact, well_formed(raw.shown))
            raw = msgspec.structs.replace(raw, shown=shown)
        if not result.text.startswith(raw.shown):
            return result
        # The exit code, and what hooks and the sandbox had to say.
        remarks = result.text[len(raw.shown) :]
        room = self._runtime.tools.cap(call.tool.cap_bytes) - byte_length(remarks)
        try:
            async with self._turn:
                outcome = await asyncio.to_thread(self._shorten, raw, room)
        except OSError as error:
            log.warning("Output was not filtered, as its raw text cannot be kept: %s", error)
            return result
        finally:
            for problem in self._catalog.take_problems():
                self._runtime.warn(problem)
        await self._record(raw, outcome)
        if outcome.text is None:
            return result
        return msgspec.structs.replace(result, text=outcome.text + remarks, raw=None)

    def _shorten(self, raw: RawOutput, room: int) -> Outcome:
        path: Path = raw.spill.path if raw.spill else self._runtime.outputs.new_path()
        outcome = shorten(raw, self._catalog, path, room)
        if outcome.text is None:
            return outcome
        if raw.spill is None:
            append_output(path, well_formed(f"{raw.shown}\n").encode())
        # Taking escapes out can join the halves of a secret.
        return msgspec.structs.replace(outcome, text=self._runtime.secrets.redact(outcome.text))

    async def _record(self, raw: RawOutput, outcome: Outcome) -> None:
        runtime = self._runtime
        label = runtime.secrets.redact(well_formed(outcome.label))
        before, after = byte_length(raw.shown), byte_length(outcome.text or raw.shown)
        if self._is_debugging:
            names = ", ".join(outcome.filters) or "generic"
            verdict = outcome.reason or f"{before} to {after} bytes"
            runtime.bus.emit(Notice(f"Filter for {label} ({names}): {verdict}."))
        if outcome.is_exact:
            return
        await runtime.database.migrate(gains.OWNER, gains.MIGRATIONS)
        run = gains.Run(runtime.conversation.id, label, bool(outcome.filters), before, after)
        runtime.database.add_to_next_write(lambda db: gains.save(db, run))
