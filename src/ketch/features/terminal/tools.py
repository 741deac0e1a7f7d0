"""The Terminal tool."""

import asyncio
from typing import Annotated, Any, Literal

import msgspec

from ketch.config import rules
from ketch.engine.runtime import Runtime
from ketch.engine.schemas import UNADVERTISED
from ketch.engine.toolpath import Before
from ketch.engine.tools import Access, Invocation, Parameters, Redirect, Tool, ToolResult, prose
from ketch.errors import ToolError
from ketch.features.terminal import keys, restrictions
from ketch.features.terminal.pane import Launch
from ketch.features.terminal.screen import Screen
from ketch.features.terminal.terminals import Terminal, Terminals, Wait
from ketch.text import well_formed

_Seconds = Annotated[float, msgspec.Meta(ge=0, le=600)]
_Text = Annotated[str, msgspec.Meta(max_length=64_000)]
_UNASKED = ("read", "list", "stop")


class _Looking(Parameters, frozen=True, kw_only=True):
    id: str = ""
    wait_for: _Text = ""
    quiet: _Seconds = 0.5
    timeout: _Seconds = 10
    scrollback: Annotated[int, msgspec.Meta(ge=0)] = 0

    @property
    def wait(self) -> Wait:
        return Wait(self.wait_for, self.quiet, self.timeout)


class ReadParameters(_Looking, frozen=True):
    op: Literal["read", "list", "stop"]


class TerminalParameters(_Looking, frozen=True):
    op: Literal["start", "type", "read", "list", "stop"]
    command: _Text = ""
    workdir: str = ""
    text: _Text = ""
    keys: Annotated[list[str], msgspec.Meta(max_length=200)] = msgspec.field(default_factory=list)
    # The model hears of it when the sandbox stops a command.
    sandbox: Annotated[bool, UNADVERTISED] = True


def tools(runtime: Runtime) -> list[Tool[Any]]:
    service = _Service(runtime)
    # After the person's hooks, which may rewrite the text.
    runtime.tools.add_before(Before.HOOKS, service.restrict_typing)
    terminal = Tool(
        name="Terminal",
        description=prose(__file__, "terminal.md"),
        parameters=TerminalParameters,
        run=service.act,
        access=service.access,
        redirect=_redirect,
    )
    # A tool is judged as a whole, so what needs no approval is a tool apart.
    reader = Tool(
        name="TerminalRead",
        description="Terminal's read, list and stop.",
        parameters=ReadParameters,
        run=service.look,
        access=lambda given: Access(f"{given.op} {given.id}".strip()),
        internal=True,
        advertised=False,
    )
    return [terminal, reader]


def _redirect(given: TerminalParameters) -> Redirect | None:
    if given.op != "type" and (given.text or given.keys):
        raise ToolError("`text` and `keys` go with op=type.")
    if given.op != "start" and given.command:
        raise ToolError("`command` goes with op=start. To type, give op=type and `text`.")
    if given.op not in _UNASKED:
        return None
    arguments = {name: getattr(given, name) for name in ReadParameters.__struct_fields__}
    return Redirect("TerminalRead", arguments)


def _typed(given: TerminalParameters) -> tuple[str, list[str]]:
    return well_formed(given.text).replace("\r\n", "\n"), [keys.tmux_name(k) for k in given.keys]


class _Service:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._terminals = Terminals(runtime.secrets)
        runtime.cleanup.push_async_callback(self._terminals.close)
        runtime.seams.status_sources.append(self._terminals.add_to_status)

    def access(self, given: TerminalParameters) -> Access:
        if "\0" in given.command + given.text:
            raise ToolError("A NUL character cannot be sent. Its key is C-@.")
        if given.op == "start":
            if not given.command.strip():
                raise ToolError("op=start needs a `command`.")
            workdir = self._runtime.workspace.resolve(given.workdir or ".")
            command = given.command
            return Access(
                command, command=command, workdir=workdir, leaves_sandbox=not given.sandbox
            )
        text, names = _typed(given)
        if given.op != "type" or not (text or names):
            raise ToolError("op=type needs `text` or `keys`.")
        terminal = self._terminals.find(given.id)
        pressed = "".join(f"<{name}>" for name in names)
        # In a stored rule, a star would be a wildcard.
        target = f"type into {terminal.command}".replace("*", "…")
        # The person approves the whole line, not only its last piece.
        earlier = terminal.open_line.replace(keys.UNKNOWN_KEY, "<key>")
        after = f" (after {earlier[-200:]})" if earlier else ""
        return Access(f"type {terminal.name}{after}: {text}{pressed}", aliases=[target])

    async def restrict_typing(self, call: Invocation) -> None:
        given, runtime = call.arguments, self._runtime
        if not isinstance(given, TerminalParameters) or given.op != "type":
            return
        terminal = self._terminals.find(given.id)
        text, names = _typed(given)
        typed = terminal.open_line + text + "".join(map(keys.as_text, names))
        refused = [limit.refused for limit in runtime.tools.registry.limits.values()]
        every = [rule for layer in rules.by_layer(runtime.config) + refused for rule in layer]
        # The permission stage itself applies those without a pattern.
        limiting = [rule for rule in every if rule.restricts_commands and not rule.is_general]
        in_shell = bool(limiting) and restrictions.holds_shell(await terminal.pane.running())
        decision = await asyncio.to_thread(
            lambda: (
                restrictions.of_hidden_paths(typed, terminal.workdir, runtime.workspace)
                or restrictions.judge(typed, limiting, in_shell)
            )
        )
        if decision and (call.decision is None or call.decision.behavior != "deny"):
            call.decision = decision

    async def act(self, given: TerminalParameters, call: Invocation) -> ToolResult:
        if given.op == "start":
            terminal, since = await self._start(given, call), Screen()
        else:
            terminal = self._terminals.find(given.id)
            since = await terminal.refresh()
            if since.ending is not None:
                return _result(terminal, await terminal.news(), "nothing was typed", is_error=True)
        call.outlives_result = True
        call.partial_output = f"[{terminal.state}]"
        await terminal.send(*_typed(given))
        remark = await terminal.wait(given.wait, since, given.text)
        call.outlives_result = terminal.screen.ending is None
        shown = await (terminal.view(given.scrollback) if given.scrollback else terminal.news())
        return _result(terminal, shown or "(nothing new)", remark, is_error=terminal.has_failed)

    async def look(self, given: ReadParameters, _call: Invocation) -> ToolResult:
        if given.op == "list":
            return ToolResult(await self._terminals.listing())
        terminal = self._terminals.find(given.id)
        if given.op == "stop":
            await terminal.stop()
            return _result(terminal, await terminal.news())
        remark = await terminal.wait(given.wait, None)
        return _result(terminal, await terminal.view(given.scrollback), remark)

    async def _start(self, given: TerminalParameters, call: Invocation) -> Terminal:
        runtime, workdir = self._runtime, call.access.workdir
        if workdir is None or not workdir.is_dir():
            raise ToolError(f"The workdir {workdir} is not a folder.")
        folder = runtime.config.paths.state / "terminals"
        environ = runtime.workspace.environ
        launch = Launch(well_formed(given.command), workdir, environ, call.confinement, folder)
        return await self._terminals.start(launch)


def _result(terminal: Terminal, shown: str, remark: str = "", is_error: bool = False) -> ToolResult:
    state = "; ".join(filter(None, [terminal.state, remark]))
    return ToolResult(f"{shown}\n[{state}]".lstrip("\n"), is_error)
