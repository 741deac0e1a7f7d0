"""What an adapter provides. Adapters translate, and do no I/O."""

import json
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import msgspec

from ketch.llm.endpoint import Endpoint
from ketch.llm.failures import Cause, ModelError
from ketch.llm.messages import Delta, Message, Reply, Request

T = TypeVar("T")


class HttpRequest(msgspec.Struct, frozen=True):
    url: str
    headers: dict[str, str]
    body: bytes


class Assembler(Protocol):
    """Builds one reply from the events of its stream."""

    is_done: bool

    def feed(self, data: str) -> list[Delta]: ...

    def finish(self) -> Reply:
        """The whole reply. Raises a transient ModelError if the stream ended early."""


class Adapter(msgspec.Struct, frozen=True):
    encode: Callable[[Endpoint, Request], HttpRequest]
    assembler: Callable[[], Assembler]


def decode_event(data: str, shape: type[T]) -> T:
    try:
        # The standard parser, since a delta may end on half of a surrogate pair.
        return msgspec.convert(json.loads(data, strict=False), shape)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise ModelError(f"the stream held a broken event ({error})", Cause.TRANSIENT) from error


def cut_stream() -> ModelError:
    return ModelError("the stream ended before the reply was complete", Cause.TRANSIENT)


def encoded_once(
    message: Message, dialect: str, encode: Callable[[Message], list[dict[str, Any]]]
) -> list[msgspec.Raw]:
    forms = message.wire_forms
    if dialect not in forms:
        forms[dialect] = [msgspec.Raw(msgspec.json.encode(each)) for each in encode(message)]
    return forms[dialect]
