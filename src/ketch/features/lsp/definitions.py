"""Which servers are defined: in settings, in plugin files, and by ketch. It all blocks."""

import os
from pathlib import Path
from typing import Any

import msgspec

from ketch.config import jsonc, project_parts, userfiles
from ketch.config.layers import Configuration
from ketch.config.settings import Name
from ketch.errors import UsageError
from ketch.text import did_you_mean

_PLUGIN_SUFFIX = ".lsp.json"


class Definition(msgspec.Struct, frozen=True, rename="camel"):
    command: Name
    args: list[str] = []
    extensions: list[Name] = []
    extension_to_language: dict[Name, Name] = {}
    env: dict[str, str] = {}
    initialization_options: Any = None
    # The answers to the server's requests for configuration.
    settings: dict[str, Any] = {}
    disabled: bool = False

    def serves(self, path: Path) -> bool:
        endings = (*self.extensions, *self.extension_to_language)
        return any(_has_ending(path, ending) for ending in endings)


class _Shipped(msgspec.Struct, frozen=True):
    servers: dict[str, Definition]
    languages: dict[str, str]


class Definitions(msgspec.Struct, frozen=True):
    # Both are in order of preference.
    configured: dict[str, Definition]
    well_known: dict[str, Definition]
    # By extension, where the protocol's name for the language is not the extension itself.
    languages: dict[str, str]
    problems: list[str]

    def language_of(self, path: Path, server: Definition) -> str:
        for ending, language in server.extension_to_language.items():
            if _has_ending(path, ending):
                return language
        extension = (path.suffix or path.name).lower()
        return self.languages.get(extension, extension.lstrip("."))


def load(config: Configuration) -> Definitions:
    data = (Path(__file__).parent / "servers.json").read_bytes()
    shipped = msgspec.json.decode(data, type=_Shipped)
    problems: list[str] = []
    given = msgspec.to_builtins(config.settings.lsp_servers)
    found = msgspec.convert(given, dict[str, Definition])
    for file in _plugin_files(config, problems):
        for name, server in _servers_in(file, problems).items():
            found.setdefault(name, server)
    configured = {}
    for name, server in found.items():
        if not (server.extensions or server.extension_to_language):
            server = msgspec.structs.replace(server, extensions=_usual(name, server, shipped))
        if server.extensions or server.extension_to_language:
            configured[name] = server
        elif not server.disabled:
            problems.append(f'The language server {name} needs "extensions", as in [".py"].')
    return Definitions(configured, shipped.servers, shipped.languages, problems)


def _has_ending(path: Path, ending: str) -> bool:
    """`py`, `.py` and `*.py` are one ending. A whole name, such as `Dockerfile`, is one too."""
    return f".{path.name.lower()}".endswith(f".{ending.strip().lstrip('*.').lower()}")


def _usual(name: str, server: Definition, shipped: _Shipped) -> list[str]:
    for known_name, known in shipped.servers.items():
        if name == known_name or Path(server.command).name == known.command:
            return known.extensions
    return []


def _plugin_files(config: Configuration, problems: list[str]) -> list[Path]:
    paths, agreed = config.paths, config.agreed.get(project_parts.PLUGINS, {})
    files = []
    for file in _listed(paths.project_config / "plugins", problems) if agreed else []:
        if agreed.get(project_parts.name_of(file, paths)) == project_parts.fingerprint(file):
            files.append(file)
        else:
            problems.append(f"{file} changed after this session checked its trust. It is skipped.")
    return files if config.bare else files + _listed(paths.home / "plugins", problems)


def _listed(folder: Path, problems: list[str]) -> list[Path]:
    try:
        files = [file for file in folder.iterdir() if file.name.lower().endswith(_PLUGIN_SUFFIX)]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        problems.append(f"Cannot look for language servers in {folder}: {error.strerror}.")
        return []
    return sorted(filter(os.path.isfile, files))


def _servers_in(file: Path, problems: list[str]) -> dict[str, Definition]:
    try:
        root = jsonc.parse(userfiles.read_text(file) or "", str(file))
    except UsageError as error:
        problems.append(f"{error} Its language servers are skipped.")
        return {}
    given = root.value if root else {}
    if isinstance(given, dict):
        given = given.get("lspServers", given)
    if not isinstance(given, dict) or isinstance(given.get("command"), str):
        problems.append(f'{file}: expected servers by name, as in {{"go": {{"command": ...}}}}.')
        return {}
    servers = {}
    for name in [name for name in given if name != "$schema"]:
        try:
            servers[name] = msgspec.convert(given[name], Definition)
        except msgspec.ValidationError as error:
            problems.append(f"{file}: the language server {name} is skipped: {error}.")
        else:
            problems += [f"{file}: {name}: {each}" for each in _misspelt(given[name])]
    return servers


def _misspelt(given: dict[str, Any]) -> list[str]:
    """Other agents' files have keys of their own, so only near misses are named."""
    known = Definition.__struct_encode_fields__
    hints = {key: did_you_mean(key, known) for key in given if key not in known}
    return [f"unknown key {key}.{hint}" for key, hint in hints.items() if hint]
