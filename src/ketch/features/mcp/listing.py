"""What a server offers, and the copy in cache/ that lets it stay unstarted until it is used."""

import logging
import time
from pathlib import Path
from typing import Any

import msgspec

from ketch.config.paths import make_private_folder
from ketch.config.safewrite import replace_content
from ketch.config.settings import McpServer
from ketch.errors import StorageError

log = logging.getLogger(__name__)
_FRESH_SECONDS = 24 * 3600
_KEPT_SECONDS = 30 * 24 * 3600


class ToolInfo(msgspec.Struct, frozen=True):
    name: str
    description: str
    schema: dict[str, Any]
    claims_read_only: bool


class PromptArgument(msgspec.Struct, frozen=True):
    name: str
    is_required: bool


class PromptInfo(msgspec.Struct, frozen=True):
    name: str
    description: str
    arguments: list[PromptArgument]


class Listing(msgspec.Struct, frozen=True):
    tools: list[ToolInfo]
    prompts: list[PromptInfo]
    has_resources: bool
    instructions: str


class Remembered(msgspec.Struct, frozen=True):
    # None if the server kept a search waiting, and has not answered since.
    listing: Listing | None
    saved_at: float
    # For how many seconds it did so.
    waited: float = 0

    @property
    def is_fresh(self) -> bool:
        return 0 <= time.time() - self.saved_at < _FRESH_SECONDS


def recall(cache: Path, server: McpServer) -> Remembered | None:
    try:
        return msgspec.json.decode(_file(cache, server).read_bytes(), type=Remembered)
    except (OSError, ValueError, msgspec.DecodeError):
        return None  # the server is asked instead


def remember(cache: Path, server: McpServer, listing: Listing | None, waited: float) -> None:
    file, now = _file(cache, server), time.time()
    try:
        make_private_folder(file.parent)
        replace_content(file, msgspec.json.encode(Remembered(listing, now, waited)), 0o600)
        for other in file.parent.iterdir():
            if now - other.stat().st_mtime > _KEPT_SECONDS:
                other.unlink()
    except (OSError, StorageError) as error:
        log.warning("Could not update %s: %s", file.parent, error)


def _file(cache: Path, server: McpServer) -> Path:
    import hashlib

    return cache / "mcp" / f"{hashlib.sha256(ascii(server).encode()).hexdigest()[:32]}.json"
