"""What runs a session's turns in place of ketch's loop, and what ketch gives it to do that.

A program is made as `Kind(setup, host)`, which starts nothing. It is closed and made anew, with
the stored `session_id`, when it has failed or its folder has changed.
"""

from pathlib import Path
from typing import Any, Protocol

import msgspec

from ketch.config.settings import McpServer, PermissionMode
from ketch.engine.profiles import Profile
from ketch.errors import KetchError
from ketch.llm.messages import Image, Usage

__all__ = [
    "TALK_BACK",
    "UNKNOWN_TOOL",
    "Call",
    "Host",
    "Permit",
    "Profile",
    "Program",
    "ProgramError",
    "SessionLostError",
    "Setup",
]
# The MCP server through which a program reaches its team. Its tools need no approval.
TALK_BACK = "ketch"
# How the name begins of an ACP agent's tool of which ketch knows only the title.
UNKNOWN_TOOL = "acp__"


class ProgramError(KetchError):
    """It is missing, is logged out, has crashed or hangs. That ends the turn."""


class SessionLostError(ProgramError):
    """It no longer has the conversation to resume. It is started anew, and told what was said."""


class Setup(msgspec.Struct, frozen=True, kw_only=True):
    profile: Profile
    # What people call it: name@team, or the agent's name.
    address: str
    # The program's own id of the conversation to resume, as given to `Host.keep_session`.
    session_id: str | None
    folder: Path
    # The program's whole environment.
    environ: dict[str, str]
    # The profile's role and body, and ketch's briefing. It is appended to the program's own.
    system_prompt: str
    # The profile's, and TALK_BACK. Variables in them are filled in.
    mcp_servers: dict[str, McpServer]
    # A private folder for files that the program is given. It is removed after `close`.
    scratch: Path
    is_project_trusted: bool
    # The profile's choice, or else the setting.
    eager_inbox_delivery: bool
    # How long it may show no sign of life, while it waits for neither a person nor a call.
    silence_seconds: float
    # What has been counted for the conversation to resume, for a program that reports a total.
    counted_usd: float = 0

    @property
    def talks_back(self) -> bool:
        """A profile's own server may have that name too, and other tools."""
        return TALK_BACK in self.mcp_servers and TALK_BACK not in self.profile.mcp_servers


class Call(msgspec.Struct, frozen=True, kw_only=True):
    """A call that the program runs itself."""

    id: str
    # The name of ketch's tool of that kind, if there is one, so that rules and hooks match it.
    tool: str
    input: dict[str, Any] = {}
    summary: str = ""
    command: str | None = None
    workdir: str | None = None
    reads: list[str] = []
    writes: list[str] = []
    diff: str | None = None


class Permit(msgspec.Struct, frozen=True):
    is_allowed: bool
    reason: str = ""


class Host(Protocol):
    """The session, as a program sees it. What is awaited may raise KetchError to end the turn."""

    @property
    def mode(self) -> PermissionMode:
        """As it is now. It may change at any moment, and the profile has narrowed it already."""

    async def keep_session(self, session_id: str) -> None:
        """Call it once the program has the turn's text, in a conversation that can be resumed."""

    def stream_text(self, piece: str) -> None: ...

    def stream_thinking(self, piece: str) -> None: ...

    async def say(self, text: str) -> None:
        """A whole message, streamed before or not. The last is the turn's answer."""

    async def start_call(self, call: Call) -> None:
        """Show it. A second time for one id does nothing."""

    async def permit(self, call: Call) -> Permit:
        """Put it to the hooks, the rules, the mode and then the person. It also starts it."""

    async def finish_call(self, call_id: str, text: str, is_error: bool = False) -> None: ...

    async def ask(
        self, question: str, options: list[str], detail: str = "", takes_text: bool = True
    ) -> str | None:
        """None if nobody is there, or the person declines."""

    async def spend(self, usage: Usage, cost_usd: float | None, model: str = "") -> None:
        """What was used since the last report. Without a cost, it is priced by the model."""

    def inform(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...


class Program(Protocol):
    async def run_turn(self, text: str, images: list[Image]) -> None:
        """Start the program if need be, give it the text, and return when it has finished.

        If this is cancelled, the program's work has stopped by the time that it raises. The
        next turn may come to the same object.
        """

    async def steer(self, text: str) -> bool:
        """Give mail to the running turn. With False it was not given, and goes into the next.

        After True, `run_turn` does not return before the program has dealt with it.
        """

    async def close(self) -> None:
        """End all that it has started. It may be called at any time, and twice."""
