"""What a plugin says of itself. It is asked once for each version of its file."""

import asyncio
import hashlib
import logging
import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from ketch.config.paths import make_private_folder
from ketch.config.safewrite import replace_content
from ketch.engine.runtime import Runtime
from ketch.errors import StorageError
from ketch.features.plugins import running
from ketch.features.plugins.discovery import Plugin
from ketch.text import printable

log = logging.getLogger(__name__)
ANSWER_SECONDS = 3.0
_DESCRIBE, _SCHEMA, _INSTRUCTIONS = _FLAGS = ("--describe", "--schema", "--instructions")
_MAX_DESCRIPTION_CHARACTERS = 2000
_MAX_INSTRUCTION_CHARACTERS = 5000
_MAX_SCHEMA_CHARACTERS = 50_000
_MAX_SCRIPT_BYTES = 20_000_000


class About(msgspec.Struct, frozen=True):
    # The file's size and time of change.
    stamp: str = ""
    description: str = ""
    schema: dict[str, Any] | None = None
    instructions: str = ""
    # What was wrong with its answers. It can run all the same.
    complaint: str = ""


def stamp_of(plugin: Plugin) -> str:
    try:
        status = plugin.file.stat()
    except OSError as error:
        return str(error.strerror)  # it is named when the plugin is to run
    return f"{status.st_size} {status.st_mtime_ns}"


def cached(runtime: Runtime, plugin: Plugin) -> About | None:
    """It blocks."""
    try:
        about = msgspec.json.decode(_cache_file(runtime, plugin).read_bytes(), type=About)
    except (OSError, ValueError):
        return None  # asking again mends it
    return about if about.stamp == stamp_of(plugin) else None


async def ask(runtime: Runtime, plugin: Plugin) -> About:
    """Raises CannotRunError for a plugin that is broken, or no longer trusted."""
    await running.require_runnable(runtime, plugin)
    if about := await asyncio.to_thread(cached, runtime, plugin):
        return about
    stamp = stamp_of(plugin)
    flags = await asyncio.to_thread(_flags_known_to, plugin)
    asked = await asyncio.gather(*(_answer(runtime, plugin, flag) for flag in flags))
    answers = dict(zip(flags, asked, strict=True))
    about = _understood(stamp, answers)
    if None not in asked:  # a busy machine must not silence a plugin for good
        await asyncio.to_thread(_keep, runtime, plugin, about)
    return about


def _flags_known_to(plugin: Plugin) -> list[str]:
    """A script that never mentions a flag would ignore it, and do its work with nobody asked."""
    try:
        with plugin.file.open("rb") as file:
            if b"\0" in file.read(128):
                return list(_FLAGS)
            file.seek(0)
            script = file.read(_MAX_SCRIPT_BYTES)
    except OSError as error:
        raise running.CannotRunError(plugin, str(error.strerror)) from error
    return [flag for flag in _FLAGS if re.search(flag.encode() + rb"(?![\w=-])", script)]


async def _answer(runtime: Runtime, plugin: Plugin, flag: str) -> str | None:
    """None if it ran out of time, and empty if it refused the flag."""
    # Away from the project, in case it sets to work anyway.
    with TemporaryDirectory(prefix="ketch-", ignore_cleanup_errors=True) as folder:
        done = await running.run(runtime, plugin, [flag], b"{}", Path(folder), ANSWER_SECONDS)
    if done.exit_code is None:
        return None
    return printable(done.output) if done.exit_code == 0 else ""


def _understood(stamp: str, answers: dict[str, str | None]) -> About:
    late = [flag for flag, text in answers.items() if text is None]
    complaint = f"did not answer {', '.join(late)} in {ANSWER_SECONDS:g} seconds" if late else ""
    # The same words for two flags are its ordinary output, or its usage.
    plain = [(text or "").replace(flag, "") for flag, text in answers.items()]
    said = {
        flag: text
        for flag, text in answers.items()
        if text and plain.count(text.replace(flag, "")) == 1
    }
    schema = None
    if _SCHEMA in said:
        try:
            schema = _schema_in(said[_SCHEMA])
        except (ValueError, RecursionError) as error:
            complaint = f"gave an unusable answer to {_SCHEMA} ({error})"
    description = said.get(_DESCRIBE, "")[:_MAX_DESCRIPTION_CHARACTERS]
    instructions = said.get(_INSTRUCTIONS, "")[:_MAX_INSTRUCTION_CHARACTERS]
    return About(stamp, description, schema, instructions, complaint)


def _schema_in(text: str) -> dict[str, Any]:
    if len(text) > _MAX_SCHEMA_CHARACTERS:
        raise ValueError(f"over {_MAX_SCHEMA_CHARACTERS:,} characters")
    schema = msgspec.json.decode(text, type=dict[str, Any])
    if schema.setdefault("type", "object") != "object":
        raise ValueError("its type must be object")
    return schema


def _cache_file(runtime: Runtime, plugin: Plugin) -> Path:
    digest = hashlib.sha256(os.fsencode(plugin.file)).hexdigest()[:16]
    return runtime.config.paths.cache / "plugins" / f"{digest}.json"


def _keep(runtime: Runtime, plugin: Plugin, about: About) -> None:
    file = _cache_file(runtime, plugin)
    try:
        make_private_folder(runtime.config.paths.home)
        file.parent.mkdir(parents=True, exist_ok=True)
        replace_content(file, msgspec.json.encode(about), 0o600)
    except (OSError, StorageError) as error:
        log.warning("Could not cache what %s says of itself: %s", plugin.file, error)
