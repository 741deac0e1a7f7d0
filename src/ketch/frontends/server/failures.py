"""Failures as HTTP knows them."""

from typing import TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from ketch.errors import KetchError, SessionInUseError, StorageError
from ketch.text import well_formed

T = TypeVar("T")


class Problem(msgspec.Struct, frozen=True):
    """Every failure's body."""

    error: str


def json_response(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    response = json_response(Problem(well_formed(message)), status)
    response.headers.update(headers or {})
    return response


async def body_of(request: Request, shape: type[T]) -> T:
    try:
        return msgspec.json.decode((await request.body()).strip() or b"{}", type=shape)
    except msgspec.ValidationError as error:
        raise HTTPException(422, f"{error}.") from error
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise HTTPException(400, f"The body is not JSON: {error}.") from error


async def _explain(_request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return refusal(error.status_code, error.detail, dict(error.headers or {}))
        case SessionInUseError():
            return refusal(409, str(error))
        case StorageError():
            return refusal(503, str(error))
        case KetchError() | ClientDisconnect():
            return refusal(400, str(error))
    return refusal(500, f"Internal error: {error!r}. Run with --verbose for the traceback.")


HANDLERS = dict.fromkeys((HTTPException, KetchError, ClientDisconnect, Exception), _explain)
