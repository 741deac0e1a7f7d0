"""Errors in each vendor's shape: as an HTTP response, and inside a stream."""

import json

from support import streams

_ANTHROPIC_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_GOOGLE_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}
_AWS_TYPES = {
    400: "ValidationException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}
# The status and the message.
WRONG_KEY = {
    "anthropic": (401, "invalid x-api-key"),
    "openai": (401, "Incorrect API key provided."),
    "openai-responses": (401, "Incorrect API key provided."),
    "gemini": (400, "API key not valid. Please pass a valid API key."),
    "bedrock": (403, "Authentication failed: Please make sure your API Key is valid."),
}
WRONG_SIGNATURE = (
    403,
    "The request signature we calculated does not match the signature you provided.",
)


def body(dialect, status, message):
    match dialect:
        case "anthropic":
            kind = _ANTHROPIC_TYPES.get(status, "api_error")
            return {"type": "error", "error": {"type": kind, "message": message}}
        case "gemini":
            kind = _GOOGLE_STATUSES.get(status, "INTERNAL")
            return {"error": {"code": status, "message": message, "status": kind}}
        case "bedrock":
            return {"message": message}
        case "ollama":
            return {"error": message}
    kind = "invalid_request_error" if status in (400, 401, 404) else "server_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def headers(dialect, status):
    return {"x-amzn-errortype": _aws_type(status)} if dialect == "bedrock" else {}


def _aws_type(status):
    return _AWS_TYPES.get(status, "InternalServerException")


def in_stream(dialect, status, message):
    """The bytes of an error that comes after HTTP 200."""
    return streams.as_bytes(_in_stream(dialect, status, message))


def _in_stream(dialect, status, message):
    whole = body(dialect, status, message)
    match dialect:
        case "anthropic":
            return streams.event("error", error=whole["error"])
        case "openai-responses":
            code = {400: "invalid_prompt", 429: "rate_limit_exceeded"}.get(status, "server_error")
            failed = {"status": "failed", "error": {"code": code, "message": message}, "output": []}
            return streams.event("response.failed", sequence_number=99, response=failed)
        case "gemini":
            return json.dumps(whole, indent=2) + "\n"  # bare, and not as an event
        case "bedrock":
            kind = _aws_type(status)
            return streams.frame(kind[0].lower() + kind[1:], whole, "exception")
        case "ollama":
            return streams.line(whole)
    return streams.data(whole)
