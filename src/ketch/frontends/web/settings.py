"""The settings panel. It shows no key, and changes none."""

import asyncio
import json
from typing import Any, Literal, get_args, get_origin

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from ketch.config import editing, report
from ketch.config.layers import Configuration
from ketch.config.settings import Settings, json_schema
from ketch.config.validation import bare_type, field_types
from ketch.frontends.server.failures import body_of, json_response
from ketch.frontends.server.hub import Hub
from ketch.frontends.web.rendering import render

_OF_THE_TERMINAL = ("theme", "vimMode", "notifications")


class _Row(msgspec.Struct, frozen=True):
    key: str
    description: str
    value: str
    origin: str
    # "none" is changed in the file, as it is a list or a map, or hides a secret.
    control: Literal["choice", "text", "none"]
    choices: list[str]


class _Change(msgspec.Struct, frozen=True):
    key: str
    value: str
    in_project: bool = False


class SettingsPanel:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    async def serve(self, request: Request) -> Response:
        config = await self._hub.fresh_config()
        rows = await asyncio.to_thread(_rows, config)
        if request.method != "POST":
            return HTMLResponse(render("settings.html", rows=rows, warnings=config.warnings))
        change = await body_of(request, _Change)
        if not any(row.key == change.key and row.control != "none" for row in rows):
            raise HTTPException(400, "That setting is changed in its file, or with /config.")
        value = change.value if change.value.strip() else _blank_for(change.key)
        saving = (config.paths, change.key, value, change.in_project)
        saved = await asyncio.to_thread(editing.set_from_text, *saving)
        when = "New sessions use it." if saved.applies else "It waits for `ketch trust`."
        return json_response({"message": f"Saved {change.key}. {when}"})


def _rows(config: Configuration) -> list[_Row]:
    schema, rows = json_schema()["properties"], []
    for key, value in report.masked_settings(config).items():
        kind = bare_type(field_types(Settings)[key])
        choices = ["true", "false"] if kind is bool else []
        choices += [c for c in get_args(kind) if c] if get_origin(kind) is Literal else []
        shown, origin = _as_text(value), " + ".join(config.origins((key,)))
        is_plain = kind in (str, int, float) and report.MASK not in shown and "\n" not in shown
        control: Literal["choice", "text", "none"] = "text" if is_plain else "none"
        description = schema[key].get("description", "")
        if key not in _OF_THE_TERMINAL and (choices or is_plain or origin):
            rows.append(
                _Row(key, description, shown, origin, "choice" if choices else control, choices)
            )
    return rows


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, indent=1)


def _blank_for(key: str) -> str:
    default = msgspec.to_builtins(Settings())[key]
    return "null" if default is None else _as_text(default)
