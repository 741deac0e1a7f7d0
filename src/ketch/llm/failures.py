"""What a failed request means: whether to wait, repair the history, or give up."""

import json
import math
import re
import time
from collections.abc import Mapping
from enum import Enum, auto

from ketch.errors import KetchError
from ketch.text import one_line, printable


class Cause(Enum):
    TRANSIENT = auto()
    BAD_KEY = auto()
    OVERFLOW = auto()
    BAD_REASONING = auto()
    BAD_IMAGE = auto()
    REFUSED = auto()


class ModelError(KetchError):
    def __init__(
        self, message: str, cause: Cause, retry_after: float | None = None, status: int = 0
    ) -> None:
        super().__init__(message)
        self.cause = cause
        self.retry_after = retry_after
        self.status = status


_OUT_OF_MONEY = r"enforced_spend_limit_reached|insufficient_quota"
_NO_VISION = r"support image input|image input is not supported"
_OVERFLOW = (
    r"prompt is too long|request_too_large|context_length_exceeded|exceed_context_size"
    r"|exceeds the (?:available )?context|maximum (?:context|prompt) length"
    r"|reduce the length of the messages|too large for model|than the (?:model's )?context length"
)


def from_response(status: int, headers: Mapping[str, str], body: str) -> ModelError:
    message = f"HTTP {status}: {_message_in(body)}"
    if 300 <= status < 400:
        message = f"HTTP {status}: redirected to {headers.get('location', '?')}; check the base URL"
    return ModelError(message, _cause(status, headers, body), _retry_after(headers), status)


def from_stream(error: object) -> ModelError:
    """An error that arrived inside a stream, after HTTP 200."""
    body = json.dumps({"error": error})
    code = error.get("code") if isinstance(error, dict) else None
    status = code if isinstance(code, int) and 400 <= code < 600 else 500
    if "invalid_request_error" in body or re.search(_OVERFLOW, body, re.IGNORECASE):
        status = 400
    if "authentication_error" in body:
        status = 401
    return ModelError(f"error in mid-stream: {_message_in(body)}", _cause(status, {}, body))


def from_document(body: str) -> ModelError:
    """HTTP 200 with a whole document, where a stream was expected."""
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        found = None
    if isinstance(found, dict) and isinstance(found.get("error"), dict):
        return from_stream(found["error"])
    return ModelError(f"expected a stream; check the base URL ({_message_in(body)})", Cause.REFUSED)


def _cause(status: int, headers: Mapping[str, str], body: str) -> Cause:
    if status == 401:
        return Cause.BAD_KEY
    if re.search(_OUT_OF_MONEY, body):
        return Cause.REFUSED
    if status == 413 or (status != 429 and re.search(_OVERFLOW, body, re.IGNORECASE)):
        return Cause.BAD_IMAGE if re.search(r"\bimage", body) else Cause.OVERFLOW
    if re.search(_NO_VISION, body):
        return Cause.BAD_IMAGE
    advice = headers.get("x-should-retry")
    if advice == "true" or (advice != "false" and (status in (408, 409, 429) or status >= 500)):
        return Cause.TRANSIENT
    if status in (400, 422):
        if re.search(r"thinking|signature|reasoning|different conversation", body, re.IGNORECASE):
            return Cause.BAD_REASONING
        if re.search(r"image", body, re.IGNORECASE):
            return Cause.BAD_IMAGE
    return Cause.REFUSED


def _message_in(body: str) -> str:
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        found = re.sub(r"<[^>]*>", " ", body)  # a proxy's HTML page
    for key in ("error", "message", "detail"):
        if isinstance(found, dict):
            found = found.get(key, found)
    return one_line(printable(str(found)), 400).rstrip(".") or "no details"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        seconds = _seconds(headers[name], scale) if name in headers else None
        if seconds is not None and math.isfinite(seconds):
            return max(0.0, seconds)
    return None


def _seconds(value: str, scale: float) -> float | None:
    if re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", value):
        return float(value) * scale
    from email.utils import mktime_tz, parsedate_tz

    date = parsedate_tz(value)
    try:
        return mktime_tz(date) - time.time() if date else None
    except (ValueError, OverflowError):
        return None  # no calendar has that date, so the usual backoff applies
