import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from ketch.engine.features import promise_tools
from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import After, Before
from ketch.engine.tools import Invocation, ToolResult

if TYPE_CHECKING:
    from ketch.features.lsp.catalog import Catalog
    from ketch.features.lsp.edits import EditChecks
    from ketch.features.lsp.pool import Pool


async def start(runtime: Runtime) -> None:
    servers = LanguageServers(runtime)
    promise_tools(runtime, "ketch.features.lsp.tools", {"LSP": "definitions, types"}, servers)
    runtime.tools.add_before(Before.CHECKPOINT, servers.before_call)
    runtime.tools.add_after(After.SENSORS, servers.after_call)
    runtime.seams.turn_openers.append(servers.expect_changes)
    runtime.seams.stop_checks.append(servers.late_diagnostics)
    runtime.seams.move_watchers.append(servers.stop)
    runtime.cleanup.push_async_callback(servers.stop)


class LanguageServers:
    """Loads each part of the feature when a call first needs it."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._catalog: Catalog | None = None
        self._pool: Pool | None = None
        self._checks: EditChecks | None = None

    async def catalog(self) -> "Catalog":
        if self._catalog is None:
            module = await asyncio.to_thread(import_module, "ketch.features.lsp.catalog")
            self._catalog = self._catalog or module.Catalog(self._runtime)
        return self._catalog

    async def pool(self) -> "Pool":
        if self._pool is None:
            module = await asyncio.to_thread(import_module, "ketch.features.lsp.pool")
            self._pool = self._pool or module.Pool(self._runtime)
        return self._pool

    async def before_call(self, call: Invocation) -> None:
        workspace = self._runtime.workspace
        for path in filter(workspace.contains, call.access.writes):
            program = await (await self.catalog()).for_edit(path)
            if program is not None:
                if self._checks is None:
                    module = await asyncio.to_thread(import_module, "ketch.features.lsp.edits")
                    self._checks = module.EditChecks(await self.pool(), workspace)
                await self._checks.begin(call, path, program)

    async def after_call(self, call: Invocation, result: ToolResult) -> ToolResult:
        is_checked = self._checks is not None and self._checks.has_begun(call)
        if not (is_checked or call.tool.read_only or call.only_reads):
            await self.expect_changes()
        return await self._checks.finish(call, result) if self._checks and is_checked else result

    async def late_diagnostics(self) -> str | None:
        report = await self._checks.catch_up() if self._checks else None
        return report and self._runtime.secrets.redact(report)

    async def expect_changes(self) -> None:
        if self._pool is not None:
            self._pool.expect_changes()

    async def stop(self) -> None:
        if self._catalog is not None:
            self._catalog.forget_programs()
        if self._checks is not None:
            await self._checks.cancel()
        if self._pool is not None:
            await self._pool.stop()
