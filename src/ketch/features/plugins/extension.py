"""What a Python package gets. These names are public, and docs/plugins.md describes them."""

import inspect
import re
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from ketch.engine.callbacks import call_user_function
from ketch.engine.function_tools import as_tool
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.engine.tools import Tool
from ketch.errors import UsageError
from ketch.text import one_line

Guard = Callable[["Call"], Awaitable[None] | None]
Command = Callable[[str], Awaitable[str | None] | str | None]


class Call(msgspec.Struct, frozen=True, kw_only=True):
    """A tool call that is about to run. Its paths are absolute, with links resolved."""

    tool: str
    input: Mapping[str, Any]
    reads: tuple[Path, ...]
    writes: tuple[Path, ...]
    # The command line, if it runs one.
    command: str | None


class Additions(msgspec.Struct):
    """Held back until the package's set-up has ended well, so that a failure leaves nothing."""

    tools: dict[str, Tool[Any]] = {}
    commands: list[SlashCommand] = []
    instructions: list[str] = []
    guards: list[Guard] = []
    closers: list[Callable[[], object]] = []
    is_closed: bool = False


class Extension:
    """Given to a `ketch.features` entry point, once for each session.

    Every function that it takes may be async. A plain one runs in a thread.
    """

    def __init__(self, runtime: Runtime, additions: Additions) -> None:
        self._runtime = runtime
        self._additions = additions

    @property
    def session_id(self) -> str:
        return self._runtime.conversation.id

    @property
    def model(self) -> str:
        """As `provider/model`. It can change in a session."""
        return self._runtime.endpoint.name

    @property
    def cwd(self) -> Path:
        """Where the session works now, which need not be the process's directory."""
        return self._runtime.workspace.cwd

    def add_tool(self, function: Callable[..., Any], *, read_only: bool = False) -> None:
        """Its name, annotations and docstring describe it. One that only reads runs unasked."""
        tool, registry = as_tool(function, read_only), self._runtime.tools.registry
        if tool.name[0].isupper() or tool.name.startswith(("mcp__", "plugin_")):
            raise UsageError(f"The name {tool.name} is of a kind that ketch keeps for itself.")
        if tool.name in registry.by_name or tool.name in self._open.tools:
            raise UsageError(f"There is already a tool named {tool.name}.")
        self._open.tools[tool.name] = tool

    def add_command(self, name: str, function: Command) -> None:
        """`/name` calls it with the rest of the line, and shows the text that it returns."""
        if not re.fullmatch(r"[a-z0-9_][a-z0-9_:-]*", name):
            raise UsageError(f"The command {name!r} needs a name in lower case, without a slash.")

        async def run(argument: str) -> Output:
            text = await call_user_function(function, argument)
            return Output("" if text is None else str(text))

        summary = one_line((inspect.getdoc(function) or name).partition("\n")[0], 80)
        self._open.commands.append(SlashCommand(CommandInfo(name, summary, "[ARGUMENTS]"), run))

    def add_instructions(self, text: str) -> None:
        """Add to the system prompt, which every request carries."""
        if not isinstance(text, str):
            raise UsageError(f"Instructions are text, not {type(text).__name__}.")
        self._open.instructions.append(text)

    def before_call(self, function: Guard) -> None:
        """It sees each tool call, and refuses one by raising `ketch.ToolError`."""
        self._open.guards.append(function)

    def on_close(self, function: Callable[[], object]) -> None:
        """Called as the session closes, the last added first. Also if the set-up fails."""
        self._open.closers.append(function)

    @property
    def _open(self) -> Additions:
        if self._additions.is_closed:
            raise UsageError("An extension can add things only while its entry point runs.")
        return self._additions
