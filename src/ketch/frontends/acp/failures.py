"""How a request or a turn ends badly, in the protocol's terms."""

from collections.abc import Iterator
from contextlib import contextmanager

from acp import RequestError
from acp.schema import StopReason

from ketch.errors import KetchError, UsageError
from ketch.events import Result
from ketch.frontends.cli.console import describe

_AUTH_REQUIRED = -32000
_NOT_FOUND = -32002
_INVALID_PARAMS = -32602
_INTERNAL = -32603
# A result carries no finer cause than its outcome, so these are told by their words.
_NEEDS_KEY = "`ketch auth login"
_REFUSED = "The model declined"
_CUT_OFF = "The answer is incomplete"


@contextmanager
def reported() -> Iterator[None]:
    """Editors show only an error's message, so the cause goes there."""
    try:
        yield
    except UsageError as error:
        raise _error(_INVALID_PARAMS, str(error)) from error
    except (KetchError, OSError) as error:
        raise _error(_INTERNAL, describe(error)) from error


def unknown_session(session_id: str) -> RequestError:
    return RequestError(_NOT_FOUND, f"There is no session {session_id!r}.")


def stop_reason(result: Result) -> StopReason:
    """A failure has none, and raises."""
    cause = result.error or ""
    match result.outcome:
        case "done" | "needs_approval":
            return "end_turn"
        case "interrupted":
            return "cancelled"
        case "limit":
            return "max_tokens" if cause.startswith(_CUT_OFF) else "max_turn_requests"
        case "failed" if cause.startswith(_REFUSED):
            return "refusal"
    raise KetchError(cause)


def _error(code: int, message: str) -> RequestError:
    return RequestError(_AUTH_REQUIRED if _NEEDS_KEY in message else code, message)
