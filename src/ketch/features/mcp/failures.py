"""Put the SDK's errors into words."""

import logging
import shlex
from contextvars import ContextVar

import httpx2
from mcp import MCPError
from mcp.client import oauth
from mcp.shared.exceptions import ConnectionClosedError
from pydantic import ValidationError

from ketch.config.report import without_secrets
from ketch.engine.shortening import shortened
from ketch.errors import KetchError
from ketch.features.mcp.serverlog import ServerLog
from ketch.text import printable

_MAX_CHARACTERS = 2000
# The log of the server that the current task talks to.
current_log: ContextVar[ServerLog] = ContextVar("current_log")


class _ToServerLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if log := current_log.get(None):
            log.note(without_secrets(record.getMessage()))


# Without a handler, Python would print the SDK's complaints over the screen.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(_ToServerLog(logging.WARNING))


def innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    is_stand_in = isinstance(error, MCPError) and error.__cause__ is not None
    if is_stand_in and isinstance(error.__cause__, oauth.OAuthError | httpx2.HTTPError):
        return error.__cause__
    return error


def explain(error: BaseException, server: str) -> str:
    text = shortened(printable(_words(innermost(error), server)), _MAX_CHARACTERS)
    return text if text.endswith((".", "?", "!", "…")) else f"{text}."


def _words(error: BaseException, server: str) -> str:
    match error:
        case oauth.OAuthError():
            return _about_sign_in(error, f"`ketch mcp login {shlex.quote(server)}`")
        case httpx2.HTTPStatusError():
            return f"It answered HTTP {error.response.status_code}"
        case httpx2.HTTPError() | httpx2.InvalidURL():
            return f"The connection failed: {without_secrets(str(error)) or type(error).__name__}"
        case ConnectionClosedError():
            return "The connection closed"
        case MCPError():
            return f"It answered with error {error.code}: {error.message}"
        case ValidationError():
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            return f"Its answer breaks the protocol at {place}: {first['msg']}"
        case KetchError():
            return str(error)
    return f"{type(error).__name__}: {error}"


def _about_sign_in(error: oauth.OAuthError, command: str) -> str:
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return "It registers no clients itself. Set oauth.clientId and oauth.callbackPort"
    if not isinstance(error, oauth.AuthorizationRequiredError):
        return str(error)
    if error.challenge and error.challenge.insufficient_scope:
        scopes = " ".join(error.challenge.scopes)
        return f'It needs the scopes "{scopes}". Add them to oauth.scopes, and run {command}'
    return f"It needs a sign-in. Run {command}, or the same as /mcp login"
