"""Every check, and those of what each session needs. It all blocks."""

import asyncio
import os
import shutil
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from ketch import __version__
from ketch.config import layers
from ketch.config.layers import Configuration
from ketch.config.paths import Paths
from ketch.diagnosis import importable, teamwork
from ketch.diagnosis.findings import Finding
from ketch.engine import programs
from ketch.engine.runtime import Persona
from ketch.engine.workspace import Workspace
from ketch.errors import KetchError
from ketch.features.guides import agents, skills
from ketch.features.guides.reading import Found, Reader
from ketch.features.instructions.loading import Loader
from ketch.features.safety.sandbox import availability
from ketch.llm import credentials
from ketch.llm.routing import NoProviderError, Router
from ketch.store.ledger import Ledger
from ketch.store.mounts import is_network_path
from ketch.text import counted, human_size, well_formed

_LOW_DISK_BYTES = 500_000_000


def examine(paths: Paths, trust: bool, bare: bool) -> list[Finding]:
    found = _findings(paths, trust, bare)
    return [Finding(each.status, each.name, well_formed(each.detail)) for each in found]


def _findings(paths: Paths, trust: bool, bare: bool) -> Iterator[Finding]:
    yield Finding("ok", "ketch", f"{__version__} on Python {sys.version.split()[0]}")
    yield Finding("ok", "project", str(paths.project))
    try:
        config = layers.load(paths, os.environ, {}, trust=trust, bare=bare)
    except KetchError as error:
        yield Finding("fail", "settings", str(error))
    else:
        yield from _settings(config)
        yield _model(config)
        yield _sandbox(config)
        yield from _guides(config)
        yield from teamwork.fleet(config)
    yield from _ledger(paths)
    yield from _programs()


def _settings(config: Configuration) -> Iterator[Finding]:
    used = [layer.name for layer in config.layers if layer.values]
    yield Finding("ok", "settings", ", ".join(used) or "defaults")
    yield from (Finding("warn", "settings", warning) for warning in config.warnings)
    yield Finding("ok", "trust", "trusted" if config.trusted else "not trusted; see `ketch trust`")
    loader = Loader(config, Workspace(config, {}))
    names = [instruction.name for instruction in loader.at_start()]
    yield Finding("ok", "instructions", ", ".join(names) or "none; `ketch init` starts a file")
    yield from (Finding("warn", "instructions", warning) for warning in loader.warnings)
    if advice := importable.advice(config):
        yield Finding("warn", "import", advice)


def _guides(config: Configuration) -> Iterator[Finding]:
    reader = Reader(config, Workspace(config, {}))
    found_agents = agents.find(reader)
    kinds: dict[str, Found[Any]] = {
        "skill": skills.find(reader, Persona(), with_built_in=True),
        "template": skills.templates(reader),
        "agent": found_agents,
    }
    counts = (counted(len(found.usable), kind) for kind, found in kinds.items())
    yield Finding("ok", "guides", ", ".join(counts))
    for found in kinds.values():
        yield from (Finding("warn", "guides", problem) for problem in found.problems)
    profiles = [
        each.persona.program for each in found_agents.usable.values() if each.persona.program
    ]
    yield from teamwork.programs_of(profiles, config.paths)
    yield from teamwork.panes(config, profiles)


def _model(config: Configuration) -> Finding:
    try:
        endpoint = Router.of(config).resolve(config.settings.model)
    except NoProviderError as error:
        return Finding("warn", "model", str(error))
    except KetchError as error:
        return Finding("fail", "model", str(error))
    place = urlsplit(endpoint.api_base).hostname or "this machine"
    key = f", key from {endpoint.key.source}" if endpoint.key else ""
    if credentials.is_exposed(file := config.paths.credentials):
        return Finding("warn", "model", f"Others may read your keys. Run: chmod 600 {file}")
    return Finding("ok", "model", f"{endpoint.name} on {place}{key}")


def _sandbox(config: Configuration) -> Finding:
    if config.settings.sandbox == "off":
        return Finding("warn", "sandbox", "off, by the setting")
    if problem := availability.problem():
        return Finding("warn", "sandbox", f"The auto mode asks, since {problem}.")
    return Finding("ok", "sandbox", f"{config.settings.sandbox}, with {availability.program()}")


def _ledger(paths: Paths) -> Iterator[Finding]:
    async def contents() -> list[Finding]:
        async with Ledger.open_existing(paths.ledger) as ledger:
            sessions = counted(len(await ledger.sessions(None)), "session")
            found = Finding("ok", "ledger", f"{paths.ledger}, {sessions}")
            return [found, *await teamwork.schedules(ledger, paths)]

    try:
        yield from asyncio.run(contents())
    except KetchError as error:
        yield Finding("fail", "ledger", str(error))
    existing = next(path for path in (paths.state, *paths.state.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        yield Finding("fail", "ledger", f"{existing} is no writable folder. Set KETCH_HOME.")
    if is_network_path(paths.state):
        yield Finding("warn", "ledger", "On a network disk, which is slow. Set KETCH_STATE_DIR.")
    free = shutil.disk_usage(existing).free
    yield Finding("warn" if free < _LOW_DISK_BYTES else "ok", "disk", f"{human_size(free)} free")


def _programs() -> Iterator[Finding]:
    for name, find in (("bash", programs.bash), ("ripgrep", programs.ripgrep)):
        try:
            yield Finding("ok", name, find())
        except KetchError as error:
            yield Finding("fail", name, str(error))
    if shutil.which("git") is None:
        yield Finding("warn", "git", "Missing, so undo does not cover what commands change.")
    if find_spec("xllamacpp"):
        yield Finding("ok", "local model", "available as --model local")
    else:
        yield Finding("warn", "local model", "Not installed. Run: pip install 'ketch[local]'")
