"""`ketch doctor`. It makes no request."""

import argparse
import asyncio
import os
import shutil
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Literal
from urllib.parse import urlsplit

import msgspec

from ketch import __version__
from ketch.config import layers
from ketch.config.layers import Configuration
from ketch.config.paths import Paths
from ketch.engine import programs
from ketch.engine.workspace import Workspace
from ketch.errors import KetchError
from ketch.features.instructions.loading import Loader
from ketch.features.safety.sandbox import availability
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser
from ketch.llm.routing import NoProviderError, Router
from ketch.store.ledger import Ledger
from ketch.store.mounts import is_network_path
from ketch.text import counted, human_size, well_formed

_LOW_DISK_BYTES = 500_000_000


class Finding(msgspec.Struct, frozen=True):
    status: Literal["ok", "warn", "fail"]
    name: str
    detail: str


def main(arguments: list[str]) -> int:
    parser = Parser("ketch doctor", "Check the installation and the settings.")
    options = common.with_json(parser).parse_args(arguments)
    findings = [Finding(f.status, f.name, well_formed(f.detail)) for f in _examine(options)]
    if options.json:
        console.say_json(findings, indent=True)
    else:
        for finding in findings:
            console.say(f"{finding.status:<6}{finding.name:<14}{finding.detail}")
    return 1 if any(finding.status == "fail" for finding in findings) else 0


def _examine(options: argparse.Namespace) -> Iterator[Finding]:
    paths = common.paths_of(options)
    yield Finding("ok", "ketch", f"{__version__} on Python {sys.version.split()[0]}")
    yield Finding("ok", "project", str(paths.project))
    try:
        config = layers.load(paths, os.environ, {}, trust=options.trust, bare=options.bare)
    except KetchError as error:
        yield Finding("fail", "settings", str(error))
    else:
        yield from _settings(config)
        yield _model(config)
        yield _sandbox(config)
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


def _model(config: Configuration) -> Finding:
    try:
        endpoint = Router(config.settings, os.environ).resolve(config.settings.model)
    except NoProviderError as error:
        return Finding("warn", "model", str(error))
    except KetchError as error:
        return Finding("fail", "model", str(error))
    place = urlsplit(endpoint.api_base).hostname or "this machine"
    key = f", key from {endpoint.key_source}" if endpoint.api_key else ""
    return Finding("ok", "model", f"{endpoint.name} on {place}{key}")


def _sandbox(config: Configuration) -> Finding:
    if config.settings.sandbox == "off":
        return Finding("warn", "sandbox", "off, by the setting")
    if problem := availability.problem():
        return Finding("warn", "sandbox", f"The auto mode asks, since {problem}.")
    return Finding("ok", "sandbox", f"{config.settings.sandbox}, with {availability.program()}")


def _ledger(paths: Paths) -> Iterator[Finding]:
    async def count_sessions() -> int:
        async with Ledger.open(paths.ledger if paths.ledger.exists() else None) as ledger:
            return len(await ledger.sessions(None))

    try:
        sessions = counted(asyncio.run(count_sessions()), "session")
        yield Finding("ok", "ledger", f"{paths.ledger}, {sessions}")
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
