"""Prices and windows from genai-prices, as small tables. Everything here blocks.

That package takes half a second and 40 MB to import, so a child process copies it into tables,
once for each of its versions. The tables of one version come with ketch.
"""

import logging
import re
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec

from ketch.llm.catalog.facts import Prices
from ketch.llm.catalog.families import makers_name
from ketch.llm.presets import environment_without_keys

log = logging.getLogger(__name__)
SHIPPED = Path(__file__).parent.parent / "data" / "prices"
VERSION_FILE = "version"
MAKERS = ("anthropic", "openai", "google", "deepseek", "mistral", "x-ai", "moonshotai", "zai")
_EXPORT_SECONDS = 30


class Row(msgspec.Struct, frozen=True, omit_defaults=True):
    window: int | None = None
    prices: list[Prices] = []
    # A regex for its other names, if it has any.
    match: str = ""


class Table(msgspec.Struct, frozen=True):
    # The tables of the makers whose models this provider sells at their own prices.
    resells: list[str] = []
    models: dict[str, Row] = {}

    def find(self, model: str) -> Row | None:
        if model in self.models:
            return self.models[model]
        aliased = (row for row in self.models.values() if row.match)
        return next((row for row in aliased if re.match(row.match, model)), None)


class PriceTables:
    def __init__(self, cache_folder: Path) -> None:
        self._cache_folder = cache_folder

    def at_provider(self, provider_id: str, model: str) -> Row | None:
        own = self._table(provider_id)
        return _first([own, *map(self._table, own.resells)], model.lower())

    def at_maker(self, model: str) -> Row | None:
        return _first([self._table(maker) for maker in MAKERS], makers_name(model))

    def _table(self, provider_id: str) -> Table:
        return _read(_folder(self._cache_folder), provider_id)


def _first(tables: list[Table], model: str) -> Row | None:
    dashed = re.sub(r"-(20\d\d)(\d\d)(\d\d)\b", r"-\1-\2-\3", model)
    found = (table.find(name) for name in dict.fromkeys([model, dashed]) for table in tables)
    return next(filter(None, found), None)


def installed_version() -> str | None:
    # importlib.metadata would take longer than the whole look-up.
    package = find_spec("genai_prices")
    site = Path(package.origin).parent.parent if package and package.origin else None
    records = list(site.glob("genai_prices-*.dist-info")) if site else []
    return records[0].stem.partition("-")[2] if records else None


@cache
def _folder(cache_folder: Path) -> Path:
    version = installed_version()
    if version in (None, (SHIPPED / VERSION_FILE).read_text().strip()):
        return SHIPPED
    folder = cache_folder / f"prices-{version}"
    return folder if (folder / VERSION_FILE).exists() or _export(folder) else SHIPPED


def _export(folder: Path) -> bool:
    import subprocess

    # -P keeps the project's files off the child's import path.
    command = [sys.executable, "-P", "-m", "ketch.llm.catalog.price_export", str(folder)]
    environ = environment_without_keys()
    try:
        subprocess.run(
            command, check=True, capture_output=True, env=environ, timeout=_EXPORT_SECONDS
        )
    except (OSError, subprocess.SubprocessError) as error:
        log.warning("Could not read genai-prices, so ketch's own copy is used: %s", error)
        return False
    return True


@cache
def _read(folder: Path, provider_id: str) -> Table:
    try:
        return msgspec.json.decode((folder / f"{provider_id}.json").read_bytes(), type=Table)
    except (OSError, msgspec.DecodeError) as error:
        log.warning("Could not read the prices of %s in %s: %s", provider_id, folder, error)
        return Table() if folder == SHIPPED else _read(SHIPPED, provider_id)
