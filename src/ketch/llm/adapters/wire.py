"""What an adapter provides, and what adapters share."""

import json
from collections.abc import Callable
from importlib import import_module
from itertools import islice
from typing import Any, Protocol, TypeVar

import msgspec

from ketch.config.settings import ProviderType
from ketch.llm.endpoint import Endpoint
from ketch.llm.failures import Cause, ModelError
from ketch.llm.messages import Delta, Message, Reply, Request, Seal, ToolAnswer, ToolSpec, Usage

T = TypeVar("T")
Json = dict[str, Any]
_MODULES: dict[ProviderType, str] = {
    "anthropic": "anthropic",
    "openai": "openai_chat",
    "openai-responses": "openai_responses",
    "gemini": "gemini",
    "bedrock": "bedrock",
    "ollama": "ollama",
}
_KEY_HEADERS = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}
# Each such try is billed, and the next may well go the same way.
_GARBLED_RETRIES = 2


class HttpRequest(msgspec.Struct, frozen=True):
    url: str
    headers: dict[str, str]
    # None makes it a GET.
    body: bytes | None


class Framer(Protocol):
    def feed(self, chunk: bytes) -> list[str]:
        """The JSON of each event that this chunk completes."""

    def close(self) -> list[str]: ...


class Assembler(Protocol):
    """Builds one reply from the events of its stream."""

    is_done: bool
    # As far as it has been reported.
    usage: Usage

    def feed(self, data: str) -> list[Delta]: ...

    def finish(self) -> Reply:
        """The whole reply. Raises a transient ModelError if the stream ended early."""


class Adapter(msgspec.Struct, frozen=True):
    encode: Callable[[Endpoint, Request], HttpRequest]
    framer: Callable[[], Framer]
    assembler: Callable[[], Assembler]
    # If so, application/json is no sign that a document came in place of the stream.
    streams_as_json: bool = False
    # Whether the limit cut off a reply that the server calls complete.
    was_cut_off: Callable[[Request, Reply], bool] | None = None


def adapter_for(kind: ProviderType) -> Adapter:
    adapter: Adapter = import_module(f"ketch.llm.adapters.{_MODULES[kind]}").ADAPTER
    return adapter


def url_of(endpoint: Endpoint, path: str, shed: str = "") -> str:
    """The base URL with `shed` taken off its end and `path` put on, before its query."""
    root, _, query = endpoint.api_base.partition("?")
    url = root.removesuffix(shed) + path
    return f"{url}{'&' if '?' in path else '?'}{query}" if query else url


def headers_of(endpoint: Endpoint, session: str = "") -> dict[str, str]:
    headers = {"content-type": "application/json"}
    if endpoint.type == "anthropic":
        headers["anthropic-version"] = "2023-06-01"
    if not endpoint.quirks.reuses_connections:
        headers["connection"] = "close"
    if endpoint.quirks.session_header:
        headers[endpoint.quirks.session_header] = session or "ketch"
    if key := endpoint.key.value:
        name = endpoint.quirks.key_header or _KEY_HEADERS.get(endpoint.type)
        is_entra_token = name == "api-key" and key.startswith("eyJ")
        headers |= (
            {name: key} if name and not is_entra_token else {"authorization": f"Bearer {key}"}
        )
    return headers


def post(endpoint: Endpoint, request: Request, url: str, body: Json) -> HttpRequest:
    data = msgspec.json.encode(body | endpoint.quirks.extra_body)
    return HttpRequest(url, headers_of(endpoint, request.cache_key), data)


def encoded_once(
    message: Message, dialect: str, encode: Callable[[Message], list[Json]]
) -> list[msgspec.Raw]:
    forms = message.wire_forms
    if dialect not in forms:
        forms[dialect] = [msgspec.Raw(msgspec.json.encode(each)) for each in encode(message)]
    return forms[dialect]


def cache_marks(request: Request) -> set[int]:
    """The messages to mark. With the system prompt's, these are the four marks allowed.

    One writes this request to the cache. One finds the previous request there, however many
    blocks were added since. An anchor's keeps alive what the next clearing will not change.
    """
    positions = reversed(range(len(request.messages)))
    users = (at for at in positions if request.messages[at].role == "user")
    return set([*islice(users, 1), *request.anchors, *islice(users, 1)][:3])


def sealed_fields(seal: Seal | None, dialect: str) -> Json:
    return seal.fields if seal is not None and seal.dialect == dialect else {}


def called_name(before: Message | None, answer: ToolAnswer) -> str:
    calls = before.calls if before else []
    return next((call.name for call in calls if call.id == answer.call_id), "unknown")


def answer_text(answer: ToolAnswer) -> str:
    """For formats that have no flag for failure."""
    return f"Error: {answer.text}" if answer.is_error else answer.text


def function_of(tool: ToolSpec) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}


def arguments_text(arguments: object) -> str:
    """Servers give arguments as JSON text, as an object, or not at all."""
    if isinstance(arguments, str):
        return arguments
    return json.dumps(arguments, ensure_ascii=False) if arguments else ""


def decode_event(data: str, shape: type[T]) -> T:
    try:
        # The standard parser, since a delta may end on half of a surrogate pair.
        return msgspec.convert(json.loads(data, strict=False), shape)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise ModelError(f"the stream held a broken event ({error})", Cause.TRANSIENT) from error


def cut_stream() -> ModelError:
    return ModelError("the stream ended before the reply was complete", Cause.TRANSIENT)


def garbled(reason: str) -> ModelError:
    error = ModelError(f"the model's reply was unusable ({reason})", Cause.TRANSIENT)
    error.max_retries = _GARBLED_RETRIES
    return error
