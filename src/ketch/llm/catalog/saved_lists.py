"""Providers' lists of models, kept in cache/. Everything here blocks."""

import logging
import time
from pathlib import Path
from urllib.parse import quote
from zlib import crc32

import msgspec

from ketch.config.paths import make_private_folder
from ketch.config.safewrite import replace_content
from ketch.errors import StorageError
from ketch.llm.catalog.facts import Listed
from ketch.llm.endpoint import Endpoint

log = logging.getLogger(__name__)
_FRESH_SECONDS = 86_400


class SavedList(msgspec.Struct, frozen=True):
    fetched: float = 0
    models: list[Listed] = []
    # When asking for it last failed.
    failed: float = 0

    @property
    def is_fresh(self) -> bool:
        return 0 <= time.time() - self.fetched < _FRESH_SECONDS

    @property
    def was_asked_for_lately(self) -> bool:
        return self.is_fresh or 0 <= time.time() - self.failed < _FRESH_SECONDS


def load(folder: Path, endpoint: Endpoint) -> SavedList:
    try:
        return msgspec.json.decode(_file(folder, endpoint).read_bytes(), type=SavedList)
    except FileNotFoundError:
        return SavedList()
    except (OSError, msgspec.DecodeError, UnicodeError) as error:
        log.warning("Ignored the saved models of %s: %s", endpoint.provider, error)
        return SavedList()


def save(folder: Path, endpoint: Endpoint, models: list[Listed]) -> None:
    _write(folder, endpoint, SavedList(time.time(), models))


def note_failure(folder: Path, endpoint: Endpoint) -> None:
    _write(folder, endpoint, msgspec.structs.replace(load(folder, endpoint), failed=time.time()))


def _write(folder: Path, endpoint: Endpoint, saved: SavedList) -> None:
    file = _file(folder, endpoint)
    try:
        make_private_folder(folder.parent)
        make_private_folder(file.parent)
        replace_content(file, msgspec.json.encode(saved))
    except (OSError, StorageError) as error:
        log.warning("Could not save the models of %s: %s", endpoint.provider, error)


def _file(folder: Path, endpoint: Endpoint) -> Path:
    # One name may stand for different servers in different projects.
    server = crc32(f"{endpoint.api_base} {endpoint.region}".encode())
    return folder / "models" / f"{quote(endpoint.provider, safe='')[:100]}-{server:08x}.json"
