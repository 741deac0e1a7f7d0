"""What a failed request means: whether to wait, repair the history, or give up."""

import json
import math
import re
import time
from collections.abc import Mapping
from enum import Enum, auto

from ketch.errors import KetchError
from ketch.text import one_line, printable

LONGEST_WAIT_SECONDS = 600


class Cause(Enum):
    TRANSIENT = auto()
    # Nothing listens there, or the name is unknown.
    UNREACHABLE = auto()
    BAD_KEY = auto()
    NO_MONEY = auto()
    NO_MODEL = auto()
    OVERFLOW = auto()
    # Something that was said of thinking or effort.
    BAD_CONTROL = auto()
    BAD_REASONING = auto()
    BAD_IMAGE = auto()
    REFUSED = auto()


class ModelError(KetchError):
    def __init__(
        self, message: str, cause: Cause, retry_after: float | None = None, status: int = 0
    ) -> None:
        super().__init__(message)
        # The message without the cure.
        self.reason = message
        self.cause = cause
        self.retry_after = retry_after
        self.status = status
        # The answer was a web page, so it came from something that stands before the API.
        self.is_page = False
        # If fewer than usual are worth it.
        self.max_retries: int | None = None


_BAD_KEY = (
    r"authentication_error|API_KEY_INVALID|(?:incorrect|invalid) api[ _-]key"
    r"|api key (?:not valid|expired|was reported as leaked)|security token included in the request"
    r"|signature we calculated|authentication failed|bearer token has expired"
)
_NO_MONEY = (
    r"enforced_spend_limit_reached|insufficient[_ ](?:quota|balance|credits)|billing_hard_limit"
    r"|credit balance is too low|used all available credits"
    r"|reached your specified .{0,80}usage limits"
    r"|quotaId\W+\w*PerDay|tokens per day, please|free-models-per-day|key limit exceeded"
    r"|credits are depleted|monthly spending cap|doesn't have any credits"
    r"|request too large for .{1,200} on tokens per"
)
_NO_MODEL = (
    r"model_not_found|invalid[_ ]model|model identifier is invalid|not a valid model|unknown model"
    r"|model not (?:exist|found)|model_decommissioned|model_not_available"
    r"|model \S+ (?:is )?not supported"
)
_NO_VISION = r"support image input|image input is not supported|missing data required for image"
_OVERFLOW = (
    r"prompt is too long|request_too_large|context_length_exceeded|exceed_context_size"
    r"|exceeds the (?:available |model's )?context|maximum (?:context|prompt) length"
    r"|reduce the length of the messages|too large for model|than the (?:model's )?context length"
    r"|input token count.{0,20} exceeds the maximum|input is too long|decoded body exceeds"
    r"|exceed context limit"
)
_BAD_CONTROL = (
    r"reasoning[_. ](?:effort|summar)|budget_tokens|thinking[_. ]?(?:type|level|budget|config)"
    r"|support (?:adaptive |extended )?(?:thinking|reasoning)|reasoning is mandatory|output_config"
    r"|effort parameter|chat_template_kwargs|only works in thinking mode"
    r"|must start with a thinking block|encrypted content is not supported"
)
NEEDS_FLAG = r"requires --(?:jinja|enable-auto-tool-choice)"
_STREAM_REFUSALS = r"invalid_request_error|invalid_prompt|_policy|invalid_image|image_\w+"


def from_response(status: int, headers: Mapping[str, str], body: str) -> ModelError:
    message = f"HTTP {status}: {_message_in(body)}"
    if 300 <= status < 400:
        message = f"HTTP {status}: redirected to {headers.get('location', '?')}; check the base URL"
    cause = _cause(status, headers, body)
    error = ModelError(message, cause, _retry_after(headers, body), status)
    error.is_page = status >= 400 and _is_page(body)
    return error


def from_stream(error: object) -> ModelError:
    """An error that arrived inside a stream, after HTTP 200."""
    body = json.dumps({"error": error})
    code = error.get("code") if isinstance(error, dict) else None
    status = code if isinstance(code, int) and 400 <= code < 600 else 500
    if status != 429 and _says(f"{_STREAM_REFUSALS}|{_OVERFLOW}|{_NO_MODEL}", body):
        status = 400
    if "authentication_error" in body:
        status = 401
    message = f"error in mid-stream: {_message_in(body)}"
    return ModelError(message, _cause(status, {}, body), _retry_after({}, body))


def from_document(body: str) -> ModelError:
    """HTTP 200 with a whole document, where a stream was expected."""
    found = _json_in(body)
    if isinstance(found, dict) and found.get("error"):
        return from_stream(found["error"])
    error = ModelError(f"expected a stream, and got {_message_in(body)}", Cause.REFUSED)
    error.is_page = True
    return error


def _cause(status: int, headers: Mapping[str, str], body: str) -> Cause:
    advice = headers.get("x-should-retry")
    may_pass = status in (408, 409, 429) or status >= 500
    is_transient = advice == "true" or (advice != "false" and may_pass)
    # Before the status, as OpenCode says it with a 401, and Groq with a 413.
    if not _is_page(body) and (status == 402 or _says(_NO_MONEY, body)):
        return Cause.NO_MONEY
    if status == 401:
        is_about_model = not _is_page(body) and _says(_NO_MODEL, body)
        return Cause.NO_MODEL if is_about_model else Cause.BAD_KEY
    if status == 413:
        return Cause.BAD_IMAGE if re.search(r"\bimage", body) else Cause.OVERFLOW
    if _is_page(body):  # its words could be anything
        return Cause.TRANSIENT if is_transient else Cause.REFUSED
    if status != 429 and _says(_OVERFLOW, body):
        return Cause.BAD_IMAGE if re.search(r"\bimage", body) else Cause.OVERFLOW
    if _says(_NO_VISION, body):
        return Cause.BAD_IMAGE
    if _says(NEEDS_FLAG, body):  # llama.cpp says it with a 500
        return Cause.REFUSED
    return Cause.TRANSIENT if is_transient else _refusal(status, body)


def _refusal(status: int, body: str) -> Cause:
    if _says(_BAD_KEY, body):
        return Cause.BAD_KEY
    if status == 404 and _says(r"item with id", body):
        return Cause.BAD_REASONING
    if status == 404 or _says(_NO_MODEL, body):
        return Cause.NO_MODEL
    if status in (400, 422):
        if _says(_BAD_CONTROL, body):
            return Cause.BAD_CONTROL
        if _says(r"thinking|signature|reasoning|different conversation|encrypted.content", body):
            return Cause.BAD_REASONING
        if _says(r"image", body):
            return Cause.BAD_IMAGE
    return Cause.REFUSED


def _says(pattern: str, body: str) -> bool:
    return re.search(pattern, body, re.IGNORECASE) is not None


def _is_page(body: str) -> bool:
    return body.lstrip("\ufeff \t\r\n").startswith("<")


def _json_in(body: str) -> object:
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return body
    return found[0] if isinstance(found, list) and found else found


def _message_in(body: str) -> str:
    if _is_page(body):
        heading = re.search(r"(?i)<(?:title|h1)[^<>]*>\s*([^<\s][^<]*)", body)
        return f'a web page, "{_tidy(heading[1])}"' if heading else "a web page"
    found = _json_in(body)
    for key in ("error", "message", "Message", "detail"):
        if isinstance(found, dict):
            found = found.get(key) or found
    return _tidy(str(found)) or "no details"


def _tidy(text: str) -> str:
    return one_line(printable(text), 400).rstrip(".")


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        seconds = _seconds(headers[name], scale) if name in headers else None
        if seconds is not None and math.isfinite(seconds):
            return max(0.0, seconds)
    googles = re.search(r'"retryDelay":\s*"(\d{1,9}(?:\.\d+)?)s"', body)
    return float(googles[1]) if googles else None


def _seconds(value: str, scale: float) -> float | None:
    if re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", value):
        return float(value) * scale
    from email.utils import mktime_tz, parsedate_tz

    date = parsedate_tz(value)
    try:
        return mktime_tz(date) - time.time() if date else None
    except (ValueError, OverflowError):
        return None  # no calendar has that date, so the usual backoff applies
