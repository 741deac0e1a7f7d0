"""One run of a plugin: from an input to its arguments, and from its output to a result."""

import asyncio
import shlex
from pathlib import Path
from typing import Any

import msgspec

from ketch.engine.image_kinds import MAX_IMAGE_BYTES
from ketch.engine.processes import Finished
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, RawOutput, ToolResult
from ketch.errors import ToolError
from ketch.features.plugins import running
from ketch.features.plugins.discovery import Plugin

RUN_SECONDS = 300.0
_ARGUMENT_KEYS = ("command", "args")
_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_MAX_PATH_CHARACTERS = 4096


def arguments_of(given: dict[str, Any]) -> list[str]:
    return [word for key in _ARGUMENT_KEYS for word in _words(given.get(key))]


def _words(value: object) -> list[str]:
    if value is None or isinstance(value, dict):
        return []
    if isinstance(value, list):
        return [each if isinstance(each, str) else _as_json(each) for each in value]
    if not isinstance(value, str):
        return [_as_json(value)]
    try:
        return shlex.split(value)
    except ValueError:
        return value.split()  # a lone quote is an apostrophe


def access_of(given: dict[str, Any]) -> Access:
    """Whoever approves the call sees all of its input."""
    others = {
        key: value
        for key, value in given.items()
        if key not in _ARGUMENT_KEYS or isinstance(value, dict)
    }
    return Access(f"{shlex.join(arguments_of(given))} {_as_json(others) if others else ''}".strip())


async def run(runtime: Runtime, plugin: Plugin, given: dict[str, Any]) -> Finished:
    arguments, folder = arguments_of(given), runtime.workspace.cwd
    data = msgspec.json.encode(given) + b"\n"
    return await running.run(runtime, plugin, arguments, data, folder, RUN_SECONDS)


def printed(done: Finished) -> str:
    return "\n".join(filter(None, [done.output, done.errors]))


def ending(plugin: Plugin, done: Finished) -> str:
    """What to say of a run that failed."""
    if done.exit_code is None:
        return f"[The plugin {plugin.name} was stopped after {RUN_SECONDS:g} seconds.]"
    return f"[The plugin {plugin.name} exited with {done.exit_code}.]" if done.exit_code else ""


async def as_result(
    runtime: Runtime, plugin: Plugin, given: dict[str, Any], done: Finished
) -> ToolResult:
    shown = printed(done)
    if done.exit_code == 0 and _may_name_image(done.output):
        image = await asyncio.to_thread(_image_at, runtime, done.output)
        if image is not None:
            return ToolResult(shown, images=[image])
    # Filters know a plugin by its `command`, as in claudio, or else by its name.
    named = [] if given.get("command") else [plugin.name]
    raw = RawOutput(shlex.join([*named, *arguments_of(given)]), shown, done.exit_code)
    text = "\n".join(filter(None, [shown, ending(plugin, done)])) or "[No output.]"
    return ToolResult(text, is_error=done.exit_code != 0, raw=raw)


def _may_name_image(output: str) -> bool:
    is_one_name = len(output) < _MAX_PATH_CHARACTERS and "\n" not in output
    return is_one_name and output.lower().endswith(_IMAGE_ENDINGS)


def _image_at(runtime: Runtime, name: str) -> bytes | None:
    path = runtime.workspace.resolve(name)
    if not _is_file(path):
        return None
    if runtime.workspace.hidden_by(path):
        raise ToolError("The plugin ran, but its image is at a path that a deny rule hides.")
    with path.open("rb") as file:
        return file.read(MAX_IMAGE_BYTES + 1)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False  # a long sentence that happens to end as an image's name does


def _as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
