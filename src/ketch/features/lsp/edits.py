"""Add the diagnostics that an edit has caused to its result."""

import asyncio
import logging
import os
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ketch.engine.tools import Invocation, ToolResult
from ketch.engine.workspace import Workspace
from ketch.errors import ToolError
from ketch.features.lsp import novelty, rendering, source
from ketch.features.lsp.catalog import Program
from ketch.features.lsp.client import Report
from ketch.features.lsp.pool import Pool
from ketch.features.lsp.rendering import Finding
from ketch.features.lsp.source import Source

log = logging.getLogger(__name__)
T = TypeVar("T")
WAIT_SECONDS = 3.0
LAST_WAIT_SECONDS = 10.0
MAX_LINES = 5
_Baseline = dict[Path, Report]


class _Edit(msgspec.Struct, frozen=True):
    path: Path
    program: Program
    # The text that the model last knew the diagnostics of.
    before: Source
    # None while the server is still busy with an earlier edit.
    baseline: "asyncio.Task[_Baseline | None] | None"


class _Unreported(msgspec.Struct, frozen=True):
    """Edits that went unchecked. The next one answers for them, if nothing else came between."""

    before: Source
    left: Source


class EditChecks:
    def __init__(self, pool: Pool, workspace: Workspace) -> None:
        self._pool = pool
        self._workspace = workspace
        self._call: Invocation | None = None
        self._edits: list[_Edit] = []
        self._unreported: dict[Path, _Unreported] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        # By server: a check that its edit did not wait for.
        self._overdue: dict[str, asyncio.Task[Any]] = {}
        # Files whose latest edit got no answer in time.
        self._owed: dict[Path, Program] = {}

    def has_begun(self, call: Invocation) -> bool:
        return self._call is call

    async def begin(self, call: Invocation, path: Path, program: Program) -> None:
        """The server starts and looks at the old text while the edit is made."""
        before = await asyncio.to_thread(self._read, path)
        if before is None:
            return
        unreported = self._unreported.get(path)
        if unreported is not None and unreported.left.text == before.text:
            before = unreported.before
        overdue = self._overdue.get(program.name)
        baseline = None
        if overdue is None or overdue.done():
            baseline = self._spawn(self._baseline(path, program, before))
        if self._call is not call:  # calls that write run one at a time
            self._call, self._edits = call, []
        self._edits.append(_Edit(path, program, before, baseline))

    async def finish(self, call: Invocation, result: ToolResult) -> ToolResult:
        edits, self._call, self._edits = self._edits, None, []
        checks = {}
        for edit in [] if result.is_error else edits:
            after = await asyncio.to_thread(source.load_if_text, edit.path)
            if after is not None:
                self._unreported[edit.path] = _Unreported(edit.before, after)
                self._owed.pop(edit.path, None)
                self._owed |= {} if call.broke_syntax else {edit.path: edit.program}
            if after is not None and edit.baseline is not None and not call.broke_syntax:
                checks[self._spawn(self._check(edit, edit.baseline, after))] = edit
        if len(checks) < len(edits):
            self._pool.expect_changes()
        findings = await self._collect(checks) if checks else []
        if not findings:
            return result
        report = rendering.diagnostics(findings, self._workspace, MAX_LINES)
        return msgspec.structs.replace(result, text=f"{result.text}\nNew diagnostics:\n{report}")

    async def catch_up(self) -> str | None:
        """Before a turn ends, for the edits that a server was too slow for, as when it starts."""
        owed, self._owed = self._owed, {}
        work = self._spawn(self._check_owed(owed)) if owed else None
        if work is None:
            return None
        try:
            await asyncio.wait([work], timeout=LAST_WAIT_SECONDS)
            findings = work.result() if work.done() else None
        finally:
            work.cancel()
        report = rendering.diagnostics(findings, self._workspace, MAX_LINES) if findings else ""
        return f"New diagnostics from your edits, which came late:\n{report}" if report else None

    async def _check_owed(self, owed: dict[Path, Program]) -> list[Finding]:
        if self._overdue:
            await asyncio.wait(self._overdue.values())
        findings: list[Finding] = []
        for path, program in owed.items():
            unreported = self._unreported.pop(path, None)
            after = await asyncio.to_thread(source.load_if_text, path)
            if unreported and after and after.text == unreported.left.text:
                baseline = self._spawn(self._baseline(path, program, unreported.before))
                edit = _Edit(path, program, unreported.before, baseline)
                findings += await self._check(edit, baseline, after) or []
        return findings

    async def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _collect(
        self, checks: dict["asyncio.Task[list[Finding] | None]", _Edit]
    ) -> list[Finding]:
        try:
            await asyncio.wait(checks, timeout=WAIT_SECONDS)
        except asyncio.CancelledError:
            await self.cancel()
            raise
        findings = []
        for check, edit in checks.items():
            if not check.done():
                self._overdue[edit.program.name] = check
                continue
            self._owed.pop(edit.path, None)
            if (found := check.result()) is not None:
                self._unreported.pop(edit.path, None)
                findings += found
        return findings

    def _read(self, path: Path) -> Source | None:
        if self._workspace.hidden_by(path):
            return None
        return source.load_if_text(path) if os.path.lexists(path) else Source("")

    def _spawn(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T | None]":
        task = asyncio.create_task(_or_nothing(work))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _task: work.close())  # it may be cancelled before it starts
        return task

    async def _baseline(self, path: Path, program: Program, before: Source) -> _Baseline:
        """Of the file, and of the other open ones, which an edit may break as well."""
        async with self._pool.using(program) as server:
            is_new = not before.text and path not in server.documents
            if not is_new:
                server.show(path, before)
            await server.catch_up(except_for=path)
            reports = {each: await server.diagnose(each) for each in list(server.documents)}
            return reports | {path: Report(before, [])} if is_new else reports

    async def _check(
        self, edit: _Edit, baseline: "asyncio.Task[_Baseline | None]", after: Source
    ) -> list[Finding] | None:
        before = await baseline
        if before is None:
            return None
        async with self._pool.using(edit.program) as server:
            server.show(edit.path, after)
            await server.saved(edit.path)
            paths = [path for path in reversed(server.documents) if path in before]
            reports = {path: await server.diagnose(path) for path in paths}
        findings = []
        for path, report in reports.items():
            if report.source.text == after.text or path != edit.path:
                caused = await asyncio.to_thread(novelty.caused, before[path], report)
                findings += [Finding(path, report.source, each) for each in caused]
        return findings


async def _or_nothing(work: Coroutine[Any, Any, T]) -> T | None:
    """No fault of a server may fail an edit. The pool tells the person of those that matter."""
    try:
        return await work
    except ToolError as error:
        log.info("An edit went unchecked: %s", error)
    except Exception:
        log.exception("An edit went unchecked")
    return None
