"""What a tool is: a parameter type and a function."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar

import msgspec

from ketch.config.settings import Behavior
from ketch.engine.schemas import schema_of
from ketch.llm.messages import ToolSpec

P = TypeVar("P")
COMMAND_CAP_BYTES = 16_000


class Parameters(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of a tool's arguments."""


class Access(msgspec.Struct, frozen=True):
    """What a call will touch, for the stages that judge it. Paths are resolved."""

    summary: str
    reads: list[Path] = []
    writes: list[Path] = []
    command: str | None = None
    workdir: Path | None = None
    leaves_sandbox: bool = False
    # Another vendor's program runs it, so ketch can neither confine it nor change it.
    is_foreign: bool = False
    # It reaches beyond the session, as a web request does, so it is asked about even if it reads.
    is_outward: bool = False
    # It writes no file that it could name, but runs unasked in the modes where edits do.
    is_like_an_edit: bool = False
    # What a rule may match besides the summary. "Always allow" stores the first.
    aliases: list[str] = []


class Spill(msgspec.Struct, frozen=True):
    """A range of bytes in a stored output, which is already redacted."""

    path: Path
    start: int
    end: int


class RawOutput(msgspec.Struct, frozen=True):
    """Marks the start of a result's text as output that filters may shorten."""

    # A command line, or the key by which filters know another tool.
    command: str
    # What the result's text starts with: the whole output, or an excerpt of the spill.
    shown: str
    # None while it runs, and when its end says nothing.
    exit_code: int | None
    spill: Spill | None = None


class ToolResult(msgspec.Struct, frozen=True):
    text: str
    is_error: bool = False
    # For people. The model gets only the text.
    diff: str | None = None
    # Awaited only if the model gets the whole text.
    on_delivered: Callable[[], Awaitable[None]] | None = None
    raw: RawOutput | None = None
    # The bytes of PNG, JPEG, GIF or WebP files, which the model gets after the text.
    images: list[bytes] = []


class Decision(msgspec.Struct, frozen=True):
    behavior: Behavior
    # Who made it: a rule, the mode, a hook, the user, or nobody when there was no one to ask.
    by: Literal["rule", "mode", "hook", "user", "nobody"]
    reason: str = ""


class Confinement(Protocol):
    """The sandbox that one command runs in."""

    def enter(self) -> list[str]:
        """The arguments that go before the command's. It blocks."""

    def deserves_another_try(self, output: str) -> bool:
        """Given a failure's output. True if the sandbox did not start, for a passing reason."""

    def leave(self) -> None:
        """Called once the command and all that it started have ended. It blocks."""


class Invocation(msgspec.Struct):
    """One validated call on its way along the tool path."""

    id: str
    tool: "Tool[Any]"
    arguments: Any
    input: dict[str, Any]
    access: Access
    # A hook may leave one here, which the permission stage weighs and replaces.
    decision: Decision | None = None
    confinement: Confinement | None = None
    # What the permission stage found out about a command: that it only reads, or what it names.
    only_reads: bool = False
    named_paths: list[Path] = []
    # Set by the checkpoint stage, and awaited however the run ends.
    close_bracket: Callable[[], Awaitable[None]] | None = None
    # Set by a tool whose work goes on after its result.
    outlives_result: bool = False
    # A tool sets this as it is cancelled, to keep what it had so far.
    partial_output: str = ""
    # The model was told of a syntax error in what the call wrote, so other checks can keep quiet.
    broke_syntax: bool = False

    @property
    def may_change_files(self) -> bool:
        return not (self.tool.read_only or self.tool.internal or self.only_reads)


class Redirect(msgspec.Struct, frozen=True):
    name: str
    arguments: dict[str, Any]


class Tool(msgspec.Struct, Generic[P], frozen=True, kw_only=True):
    name: str
    description: str
    parameters: type[P]
    run: Callable[[P, Invocation], Awaitable[ToolResult]]
    access: Callable[[P], Access]
    # The diff that a call would make, for whoever approves it.
    preview: Callable[[P, Invocation], Awaitable[str]] | None = None
    # Changes nothing, so it may run beside other such calls.
    read_only: bool = False
    # Another agent does its work, and is judged call by call. Any number may run together.
    delegates: bool = False
    # Touches only what the session itself owns, so nobody needs to approve it.
    internal: bool = False
    # In the request's tool list. Every other tool is reached through the gateway.
    listed: bool = False
    # With false, the model is never told of it: another tool redirects to it.
    advertised: bool = True
    # How small models are told of it. Without one, they are not.
    lean_description: str | None = None
    cap_bytes: int = COMMAND_CAP_BYTES
    # Turns a call into another tool's, which then takes the whole path under its own name.
    redirect: Callable[[P], Redirect | None] | None = None
    # Of a tool that another program defines and checks. Its `parameters` are a plain dict.
    schema: dict[str, Any] | None = None

    def spec(self, lean: bool = False) -> ToolSpec:
        description = (lean and self.lean_description) or self.description
        schema = self.schema or schema_of(self.parameters, only_required=lean)  # type: ignore[arg-type]
        return ToolSpec(self.name, description, schema)


def prose(module_file: str, name: str) -> str:
    """The text of a Markdown file beside a module."""
    return (Path(module_file).parent / name).read_text(encoding="utf-8").strip()
