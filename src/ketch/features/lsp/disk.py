"""Notice which of a project's files have changed, since servers rely on their client for that."""

import asyncio
import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from ketch.engine import file_listing
from ketch.errors import ToolError

log = logging.getLogger(__name__)
CREATED, CHANGED, DELETED = 1, 2, 3
_LISTING_SECONDS = 20
# Git ignores these, but installing a package must cure an unresolved import.
_INSTALLED = ("*/lib/python*/site-packages/*", "node_modules/*", "node_modules/@*/*")

Stamp = tuple[int, int, int]
Stamps = dict[str, Stamp]


async def listing(root: Path, environ: Mapping[str, str]) -> list[str]:
    """The files that are not ignored, from the root."""
    try:
        return (await file_listing.awaited(root, environ, _LISTING_SECONDS)).names
    except (OSError, ToolError) as error:
        log.warning("Could not list %s: %s", root, error)
        return []


async def scan(root: Path, environ: Mapping[str, str]) -> Stamps:
    return await asyncio.to_thread(_stamps, root, await listing(root, environ))


def changes(before: Stamps, after: Stamps) -> dict[str, int]:
    """It blocks. A file that is no longer listed may only be ignored."""
    found = {name: DELETED for name in before.keys() - after.keys() if stamp_of(name) is None}
    for name, stamp in after.items():
        if before.get(name) != stamp:
            found[name] = CHANGED if name in before else CREATED
    return found


def stamp_of(path: str | Path) -> Stamp | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size


def _stamps(root: Path, names: Iterable[str]) -> Stamps:
    paths = [f"{root}/{name}" for name in names]
    for pattern in _INSTALLED:
        try:
            paths += map(str, root.glob(pattern))
        except OSError as error:
            log.debug("Could not list %s: %s", pattern, error)
    return {path: stamp for path in paths if (stamp := stamp_of(path))}
