"""The one table that both the routes and their description are made from."""

from collections.abc import Awaitable, Callable
from typing import Any, get_args

import msgspec
from starlette.requests import Request

from ketch import events
from ketch.engine.profiles import OWN_PROVIDER, Provider
from ketch.frontends.http_api import bodies, handlers, terminal_handlers
from ketch.frontends.server.hub import Hub

HEALTH_PATH = "/v1/health"
_SESSION = "/v1/sessions/{id}"
_TERMINAL = "/terminals/{id}"


class Operation(msgspec.Struct, frozen=True):
    method: str
    path: str
    handler: Callable[[Hub, Request, Any], Awaitable[object]]
    takes: Any = None
    # With none it answers 204, unless it streams events.
    gives: Any = None
    streams: bool = False
    status: int = 200
    # The JSON Schema of each query parameter.
    query: dict[str, dict[str, object]] = {}


_COUNT: dict[str, object] = {"type": "integer", "minimum": 0, "maximum": 10**15 - 1}
_FOLLOWING = {"after": _COUNT, "follow": {"type": "boolean", "default": True}}
OPERATIONS = [
    Operation("GET", HEALTH_PATH, handlers.health, gives=bodies.Health),
    Operation("GET", "/v1/status", handlers.status, gives=bodies.ServerStatus),
    Operation("GET", "/v1/tools", handlers.tools, gives=bodies.Tools),
    Operation("POST", "/v1/messages", handlers.send_message, bodies.Message, streams=True),
    Operation("GET", "/v1/sessions", handlers.list_sessions, gives=bodies.Sessions),
    Operation(
        "POST",
        "/v1/sessions",
        handlers.create_session,
        bodies.NewSession,
        bodies.SessionState,
        status=201,
    ),
    Operation("GET", _SESSION, handlers.get_session, gives=bodies.SessionState),
    Operation(
        "PATCH", _SESSION, handlers.change_session, bodies.SessionChange, bodies.SessionState
    ),
    Operation("DELETE", _SESSION, handlers.delete_session, status=204),
    Operation("GET", f"{_SESSION}/events", handlers.follow_events, streams=True, query=_FOLLOWING),
    Operation(
        "GET",
        f"{_SESSION}/history",
        handlers.history,
        None,
        bodies.History,
        query={"before": _COUNT},
    ),
    Operation("POST", f"{_SESSION}/cancel", handlers.cancel, status=204),
    Operation(
        "POST", f"{_SESSION}/requests/{{request_id}}", handlers.answer, bodies.Decision, status=204
    ),
    Operation(
        "POST",
        f"{_SESSION}/commands",
        handlers.run_command,
        bodies.CommandLine,
        events.CommandFinished,
    ),
]

_TEXT: dict[str, object] = {"type": "string", "minLength": 1}
_PROVIDER: dict[str, object] = {"type": "string", "enum": [OWN_PROVIDER, *get_args(Provider)]}
OPERATIONS += [
    Operation(
        "POST",
        "/sessions",
        terminal_handlers.launch,
        gives=bodies.Terminal,
        status=201,
        query={"provider": _PROVIDER, "agent_profile": _TEXT},
    ),
    Operation(
        "GET", "/sessions/{name}", terminal_handlers.list_terminals, gives=bodies.TerminalSession
    ),
    Operation("DELETE", "/sessions/{name}", terminal_handlers.delete_terminals, status=204),
    Operation("GET", _TERMINAL, terminal_handlers.get_terminal, gives=bodies.Terminal),
    Operation(
        "POST",
        f"{_TERMINAL}/input",
        terminal_handlers.send_input,
        bodies.Input,
        status=204,
        query={"message": _TEXT},
    ),
    Operation(
        "GET",
        f"{_TERMINAL}/output",
        terminal_handlers.get_output,
        gives=bodies.TerminalOutput,
        query={"mode": {"type": "string", "enum": ["full", "last"], "default": "full"}},
    ),
    Operation(
        "GET",
        f"{_TERMINAL}/inbox/messages",
        terminal_handlers.list_mail,
        gives=bodies.InboxMessages,
    ),
    Operation(
        "POST",
        f"{_TERMINAL}/inbox/messages",
        terminal_handlers.send_mail,
        bodies.Mail,
        bodies.InboxMessage,
        status=201,
        query={"message": _TEXT, "sender_id": _TEXT},
    ),
    Operation("POST", f"{_TERMINAL}/exit", terminal_handlers.exit_terminal, status=204),
]
