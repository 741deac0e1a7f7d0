"""The OpenAPI description, from the same types that check the requests."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from ketch import __version__, events
from ketch.frontends.http_api.operations import HEALTH_PATH, Operation
from ketch.frontends.server.failures import Problem

Json = dict[str, Any]
_FAILURES = {
    400: "The request is malformed, or cannot be carried out.",
    401: "The token is missing or wrong.",
    403: "It comes from another origin, or names a path outside the project.",
    404: "There is no such session, terminal or request.",
    409: "The session is busy, or another process has it open.",
    410: "Those events are no longer kept.",
    413: "The body is over 32 MB.",
    421: "The server does not answer to that Host.",
    422: "The body does not fit its schema.",
    429: "Too many sessions are in use.",
    503: "The ledger cannot be used, or the server is stopping.",
}
_STREAM = "Server-sent events. Each has the event's seq as its id, and an Event as its data."


def description(operations: Sequence[Operation]) -> Json:
    types = [Problem, events.Event, *(t for op in operations for t in (op.takes, op.gives) if t)]
    references, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(types, references, strict=True))
    paths: dict[str, Json] = {}
    for operation in operations:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _one(operation, schemas)
    failures = {
        str(code): {"description": text, "content": _json(schemas[Problem])}
        for code, text in _FAILURES.items()
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "ketch", "version": __version__},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": components | {"Event": schemas[events.Event]},
            "responses": failures,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _one(operation: Operation, schemas: dict[Any, Json]) -> Json:
    success: Json = {"description": _STREAM if operation.streams else "Done."}
    if operation.streams:
        success["content"] = {"text/event-stream": {}}
    elif operation.gives:
        success["content"] = _json(schemas[operation.gives])
    failures = {str(code): {"$ref": f"#/components/responses/{code}"} for code in _FAILURES}
    described: Json = {
        "operationId": operation.handler.__name__,
        "summary": operation.handler.__doc__,
        "parameters": _parameters(operation),
        "responses": {str(operation.status): success} | failures,
    }
    if operation.takes:
        is_required = any(field.required for field in msgspec.structs.fields(operation.takes))
        content = _json(schemas[operation.takes])
        described["requestBody"] = {"required": is_required, "content": content}
    if operation.path == HEALTH_PATH:
        described["security"] = []
    return described


def _parameters(operation: Operation) -> list[Json]:
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"\{(\w+)\}", operation.path)
    ]
    in_query = [{"name": name, "in": "query", "schema": s} for name, s in operation.query.items()]
    return [*in_path, *in_query]


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}
