"""Start the Python packages that extend ketch. None of their failures ends the session."""

import asyncio
import copy
import logging
import pkgutil
from typing import Any

import msgspec

from ketch.engine.callbacks import call_user_function
from ketch.engine.runtime import Runtime
from ketch.engine.slash import SlashCommand
from ketch.engine.toolpath import Before
from ketch.engine.tools import Invocation
from ketch.errors import KetchError, ToolError
from ketch.features.plugins.discovery import EntryPoint
from ketch.features.plugins.extension import Additions, Call, Extension
from ketch.text import one_line

log = logging.getLogger(__name__)
# For the import and set-up together, for a look at one call, and for each clean-up.
STEP_SECONDS = 30.0


class Package(msgspec.Struct, frozen=True):
    entry_point: EntryPoint
    additions: Additions
    problem: str = ""


async def start(runtime: Runtime, entry_point: EntryPoint) -> Package:
    additions = Additions()
    runtime.cleanup.push_async_callback(_close, runtime, entry_point.name, additions)
    problem = ""
    try:
        async with asyncio.timeout(STEP_SECONDS):
            set_up = await call_user_function(pkgutil.resolve_name, entry_point.target)
            await call_user_function(set_up, Extension(runtime, additions))
    except (Exception, SystemExit) as error:
        log.exception("The package %s failed to start", entry_point.name)
        problem = _explain(error)
    additions.is_closed = True
    if problem:
        runtime.warn(f"The plugin {entry_point.name} ({entry_point.target}) is skipped: {problem}")
        await _close(runtime, entry_point.name, additions)
    else:
        _install(runtime, entry_point.name, additions)
    return Package(entry_point, additions, problem)


def _install(runtime: Runtime, name: str, additions: Additions) -> None:
    async def commands() -> list[SlashCommand]:
        return additions.commands

    async def instructions() -> str:
        return "\n\n".join(additions.instructions)

    runtime.tools.registry.by_name |= additions.tools
    runtime.commands.live_sources.append(commands)
    runtime.seams.system_sections.append(instructions)
    if additions.guards:
        guard = _Guard(runtime, name, additions)
        runtime.tools.add_before(Before.HOOKS, guard.look)
        runtime.tools.add_before(Before.PERMISSION, guard.look_if_rewritten)


class _Guard:
    """Looks before the person is asked, and again if a later hook has changed the call."""

    def __init__(self, runtime: Runtime, name: str, additions: Additions) -> None:
        self._runtime = runtime
        self._name = name
        self._functions = additions.guards
        self._passed: dict[str, dict[str, Any]] = {}
        self._has_warned = False

    async def look(self, invocation: Invocation) -> None:
        await self._ask_all(invocation)
        self._passed[invocation.id] = invocation.input

    async def look_if_rewritten(self, invocation: Invocation) -> None:
        if self._passed.pop(invocation.id, None) != invocation.input:
            await self._ask_all(invocation)

    async def _ask_all(self, invocation: Invocation) -> None:
        for function in self._functions:
            try:
                async with asyncio.timeout(STEP_SECONDS):
                    await call_user_function(function, _as_call(invocation))
            except ToolError as error:
                raise ToolError(f"Refused by the plugin {self._name}: {error}") from error
            except (Exception, SystemExit) as error:
                log.exception("The package %s failed to check a call", self._name)
                raise self._failure(error) from error

    def _failure(self, error: BaseException) -> ToolError:
        """A check that breaks must not let through what it was there to stop."""
        text = f"The plugin {self._name} failed to check a call, so it is refused: "
        text += _explain(error)
        if not self._has_warned:
            self._has_warned = True
            self._runtime.warn(self._runtime.secrets.redact(text))
        return ToolError(text)


def _as_call(invocation: Invocation) -> Call:
    access = invocation.access
    return Call(
        tool=invocation.tool.name,
        input=copy.deepcopy(invocation.input),
        reads=tuple(access.reads),
        writes=tuple(access.writes),
        command=access.command,
    )


async def _close(runtime: Runtime, name: str, additions: Additions) -> None:
    while additions.closers:
        try:
            async with asyncio.timeout(STEP_SECONDS):
                await call_user_function(additions.closers.pop())
        except (Exception, SystemExit) as error:
            log.exception("The package %s failed to close", name)
            runtime.warn(f"The plugin {name} failed to close: {_explain(error)}")


def _explain(error: BaseException) -> str:
    if isinstance(error, TimeoutError) and not error.args:
        return f"it took over {STEP_SECONDS:g} seconds."
    text = str(error) if isinstance(error, KetchError) else f"{type(error).__name__}: {error}"
    return one_line(text, 300)
