"""FileChanged and ConfigChange. They poll, which works on every file system."""

import asyncio
import glob
import os
import stat
from collections.abc import AsyncIterator, Coroutine
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from ketch.config import layers
from ketch.config.settings import HookGroup
from ketch.engine.runtime import Runtime
from ketch.errors import UsageError
from ketch.features.hooks.dispatch import Dispatcher, Occasion
from ketch.shielding import within
from ketch.text import well_formed

POLL_SECONDS = 0.5
MAX_WATCHED_FILES = 10_000
Stamps = dict[Path, tuple[int, int, int]]


async def start(
    runtime: Runtime, hooks: Dispatcher, closing: asyncio.Event
) -> list[Coroutine[Any, Any, None]]:
    """Take a first look now, and return the loops that go on watching until `closing`."""
    root = runtime.workspace.root
    groups = hooks.groups("FileChanged")
    if any(not group.matcher.strip() for group in groups):
        raise UsageError('hooks.FileChanged needs a matcher that names paths, as in ".env|*.toml".')
    firsts = [await asyncio.to_thread(_stamps, root, group.matcher) for group in groups]
    loops = [
        _watch_files(hooks, root, group, first, _ticks(closing))
        for group, first in zip(groups, firsts, strict=True)
    ]
    if hooks.groups("ConfigChange"):
        files = _settings_files(runtime)
        values = await asyncio.to_thread(_settings, files, {})
        loops.append(_watch_settings(hooks, files, values, _ticks(closing)))
    return loops


async def _ticks(closing: asyncio.Event) -> AsyncIterator[None]:
    """The last comes at closing, so that a short run's changes are not missed."""
    is_last = False
    while not is_last:
        with suppress(TimeoutError):
            await within(closing.wait(), POLL_SECONDS)
        is_last = closing.is_set()
        yield


async def _watch_files(
    hooks: Dispatcher, root: Path, group: HookGroup, before: Stamps, ticks: AsyncIterator[None]
) -> None:
    async for _ in ticks:
        now = await asyncio.to_thread(_stamps, root, group.matcher)
        changed = [path for path in sorted(before | now) if before.get(path) != now.get(path)]
        for path in changed:
            kind = "add" if path not in before else "change" if path in now else "unlink"
            details = {"file_path": well_formed(str(path)), "event": kind}
            await hooks.notify(Occasion("FileChanged", details), [group])
        if changed:
            # A hook that rewrites the file that it was told of must not set itself off again.
            after = await asyncio.to_thread(_stamps, root, group.matcher)
            now |= {path: after[path] for path in changed if path in after}
        before = now


def _stamps(root: Path, matcher: str) -> Stamps:
    stamps = {}
    for pattern in matcher.split("|"):
        wanted = os.path.expanduser(pattern.strip())  # noqa: PTH111
        names = glob.iglob(wanted, root_dir=root, recursive=True, include_hidden=True)  # noqa: PTH207
        for name in islice(names, MAX_WATCHED_FILES):
            try:
                status = (root / name).stat()
            except OSError:
                continue  # gone since it was listed, which the next look reports
            if not stat.S_ISDIR(status.st_mode):
                stamps[root / name] = (status.st_mtime_ns, status.st_size, status.st_ino)
    return stamps


async def _watch_settings(
    hooks: Dispatcher,
    files: dict[Path, str],
    before: dict[Path, dict[str, Any]],
    ticks: AsyncIterator[None],
) -> None:
    async for _ in ticks:
        now = await asyncio.to_thread(_settings, files, before)
        for path, source in files.items():
            old, new = before[path], now[path]
            for key in sorted(key for key in old | new if old.get(key) != new.get(key)):
                details = {"source": source, "file_path": well_formed(str(path)), "config_key": key}
                await hooks.notify(Occasion("ConfigChange", details, source))
        before = now


def _settings_files(runtime: Runtime) -> dict[Path, str]:
    paths = runtime.config.paths
    return {
        paths.project_config / "settings.json": "project_settings",
        paths.project_config / "settings.local.json": "local_settings",
        paths.home / "settings.json": "user_settings",
        paths.home / "local.json": "user_settings",
    }


def _settings(
    files: dict[Path, str], before: dict[Path, dict[str, Any]]
) -> dict[Path, dict[str, Any]]:
    values = {}
    for path in files:
        try:
            values[path] = layers.read_file(path, [])
        except UsageError:
            values[path] = before.get(path, {})  # half saved; it counts once it can be read
    return values
