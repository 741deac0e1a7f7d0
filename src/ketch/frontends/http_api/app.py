"""The API as an ASGI application."""

from collections.abc import Awaitable, Callable
from functools import partial
from itertools import groupby

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from ketch.frontends.http_api import openapi
from ketch.frontends.http_api.operations import HEALTH_PATH, OPERATIONS, Operation
from ketch.frontends.server import failures, guards
from ketch.frontends.server.failures import json_response, refusal
from ketch.frontends.server.hub import Hub

_DESCRIPTION_PATH = "/openapi.json"


def build(hub: Hub, hosts: guards.Hosts, token: str) -> ASGIApp:
    async def describe(_request: Request) -> Response:
        return json_response(openapi.description(OPERATIONS))

    routes = [Route(_DESCRIPTION_PATH, describe)]
    for path, operations in groupby(OPERATIONS, lambda operation: operation.path):
        by_method = {operation.method: operation for operation in operations}
        routes.append(Route(path, _endpoint(hub, by_method), methods=list(by_method)))
    app = Starlette(routes=routes, exception_handlers=failures.HANDLERS)
    app.router.redirect_slashes = False
    return guards.Guard(app, hosts, partial(_turn_away, token))


def _endpoint(
    hub: Hub, by_method: dict[str, Operation]
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        operation = by_method["GET" if request.method == "HEAD" else request.method]
        body = await failures.body_of(request, operation.takes) if operation.takes else None
        result = await operation.handler(hub, request, body)
        if isinstance(result, Response):
            return result
        return (
            Response(status_code=204) if result is None else json_response(result, operation.status)
        )

    return endpoint


def _turn_away(token: str, request: Request) -> Response | None:
    if request.scope["path"] in (HEALTH_PATH, _DESCRIPTION_PATH):
        return None
    if guards.is_from_elsewhere(request.headers):
        return refusal(403, "A page from another origin may not use this API.")
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and guards.is_secret(given.strip(), token):
        return None
    advice = "Send the header `Authorization: Bearer TOKEN`, with the token that ketch printed."
    return refusal(401, advice, {"www-authenticate": "Bearer"})
