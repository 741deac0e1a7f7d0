"""The one table that both the routes and their description are made from."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from starlette.requests import Request

from ketch import events
from ketch.frontends.http_api import bodies, handlers
from ketch.frontends.server.hub import Hub

HEALTH_PATH = "/v1/health"
_SESSION = "/v1/sessions/{id}"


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
