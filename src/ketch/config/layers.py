"""Load the settings layers and merge them."""

import re
from bisect import bisect
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_origin

import msgspec

from ketch.config import jsonc, mcp_files, project_parts, userfiles
from ketch.config import trust as trust_store
from ketch.config.paths import Paths
from ketch.config.settings import Settings
from ketch.config.trust import TrustPart
from ketch.config.validation import Checker, KeyPath, bare_type, field_types, value_from_text
from ketch.errors import UsageError
from ketch.text import well_formed

PROJECT_FILES = {"project": "settings.json", "project local": "settings.local.json"}
# A later layer replaces such a server whole, since two lists of arguments do not add up.
_SERVER_MAPS = ("mcpServers", "lspServers")
_OTHER_VARIABLES = {"teammateMode": "KETCH_SPAWN_BACKEND"}
_IGNORED = {
    project_parts.PLUGINS: "its plugins",
    project_parts.AGENTS: "its agents' wider rights, programs and MCP servers",
}


class Layer(msgspec.Struct, frozen=True):
    name: str
    values: dict[str, Any]


class Configuration(msgspec.Struct, frozen=True):
    paths: Paths
    settings: Settings
    layers: list[Layer]
    warnings: list[str]
    trusted: bool
    bare: bool
    # What the project's files would do, and the person has not agreed to.
    untrusted: list[TrustPart] = []
    # Trusted for this run alone.
    is_trusted_by_flag: bool = False
    # The project's filter file as it was when its trust was checked, or nothing.
    project_filters: str = ""
    # By the names in project_parts: what the person agreed to, as it was then.
    agreed: dict[str, dict[str, Any]] = {}

    def reloaded(self, environ: Mapping[str, str]) -> "Configuration":
        """From the files as they are now, with the same flags."""
        flags = self.layers[-1].values
        return load(self.paths, environ, flags, trust=self.is_trusted_by_flag, bare=self.bare)

    @property
    def may_learn(self) -> bool:
        """Whether anything is remembered that nobody asked to have remembered."""
        settings = self.settings
        return settings.auto_memory_extract and settings.session_persist and not self.bare

    def is_named_now(self, key: str) -> bool:
        """Whether this very run sets it, and not a file."""
        return bool({"flags", "environment"} & set(self.origins((key,))))

    def origins(self, path: KeyPath) -> list[str]:
        """The layers that set a key, lowest first."""
        return [layer.name for layer in self.layers if _holds(layer.values, path)]


def load(
    paths: Paths,
    environ: Mapping[str, str],
    flags: Mapping[str, object],
    *,
    trust: bool = False,
    bare: bool = False,
) -> Configuration:
    warnings: list[str] = []
    layers = []
    if not bare:
        for name, file_name in (("home", "settings.json"), ("home local", "local.json")):
            layers.append(Layer(name, read_file(paths.home / file_name, warnings)))
    consent = _Consent(trust_store.look_up(paths), trust, warnings)
    layers += _mcp_layers(paths, consent)
    filters = ""
    # Run from the user's own folder, `.ketch` is home and no project's.
    if paths.project_config.resolve() != paths.home:
        for name, file_name in PROJECT_FILES.items():
            path = paths.project_config / file_name
            values = read_file(path, warnings)
            part = trust_store.settings_part(file_name, values)
            if not consent.covers(part):
                values, ignored = trust_store.restricted(values, _merge_all(layers))
                if ignored:
                    consent.withhold(part, path, ", ".join(ignored))
            layers.append(Layer(name, values))
        path = paths.project_config / trust_store.FILTERS_FILE
        filters = _read_filters(path, warnings)
        if not consent.admits(trust_store.filters_part(filters), path, "its filters"):
            filters = ""
    agreed = {
        part.name: part.content
        for part in project_parts.all_of(paths)
        if consent.admits(part, paths.project, _IGNORED[part.name])
    }
    layers.append(Layer("environment", _read_environment(environ)))
    checker = Checker(lambda _path: "Arguments")
    layers.append(Layer("flags", checker.check(dict(flags))))
    settings = msgspec.convert(_merge_all(layers), Settings)
    untrusted = consent.untrusted
    is_trusted = trust or (consent.grant.is_trusted and not untrusted)
    warnings += checker.warnings
    return Configuration(
        paths, settings, layers, warnings, is_trusted, bare, untrusted, trust, filters, agreed
    )


class _Consent(msgspec.Struct):
    grant: trust_store.Grant
    is_by_flag: bool
    warnings: list[str]
    untrusted: list[TrustPart] = []

    def covers(self, part: TrustPart) -> bool:
        return self.is_by_flag or self.grant.covers(part)

    def admits(self, part: TrustPart, path: Path, ignored: str) -> bool:
        if not (is_covered := self.covers(part)):
            self.withhold(part, path, ignored)
        return is_covered

    def withhold(self, part: TrustPart, path: Path, ignored: str) -> None:
        self.untrusted.append(part)
        self.warnings.append(
            f"{path}: ignored {ignored}, as the project is not trusted. "
            "Run `ketch trust`, or pass --trust."
        )


def _mcp_layers(paths: Paths, consent: _Consent) -> list[Layer]:
    path = paths.project / mcp_files.PROJECT_FILE
    try:
        text = userfiles.read_text(path) or ""
        servers = mcp_files.servers_in(text, str(path), consent.warnings) if text else {}
    except UsageError as error:
        consent.warnings.append(f"{error} Its servers are skipped.")
        return []
    is_admitted = consent.admits(TrustPart(path.name, servers), path, "its MCP servers")
    return [Layer(path.name, {"mcpServers": servers})] if servers and is_admitted else []


def _read_filters(path: Path, warnings: list[str]) -> str:
    try:
        return userfiles.read_text(path) or ""
    except UsageError as error:
        warnings.append(f"{error} Its filters are skipped.")
        return ""


def only_project(paths: Paths) -> Configuration:
    """What the project's shared file says, trusted or not. For showing, never for running."""
    warnings: list[str] = []
    layer = Layer("project", read_file(paths.project_config / "settings.json", warnings))
    settings = msgspec.convert(layer.values, Settings)
    return Configuration(paths, settings, [layer], warnings, trusted=False, bare=True)


def check_text(text: str, source: str, warnings: list[str]) -> dict[str, Any]:
    root = jsonc.parse(text, source)
    if root is None:
        return {}

    line_starts = jsonc.line_starts(text)

    def locate(path: KeyPath) -> str:
        node = root
        for key in path:
            node = node.members[key]
        return f"{source}, line {bisect(line_starts, node.start)}"

    checker = Checker(locate)
    values = checker.check(root.value)
    warnings.extend(checker.warnings)
    return values


def read_file(path: Path, warnings: list[str]) -> dict[str, Any]:
    file = userfiles.load(path)
    if file is None and path.is_symlink():
        raise UsageError(f"{path} links to a file that does not exist. Fix or remove the link.")
    return check_text(file.text, str(path), warnings) if file else {}


def environment_name(key: str) -> str:
    return "KETCH_" + re.sub(r"(?=[A-Z])", "_", key).upper()


def _read_environment(environ: Mapping[str, str]) -> dict[str, Any]:
    values, names = {}, {}
    for key, annotation in field_types(Settings).items():
        names[key] = environment_name(key)
        if not environ.get(names[key]):
            names[key] = _OTHER_VARIABLES.get(key, names[key])
        text = environ.get(names[key])
        if text and get_origin(bare_type(annotation)) is not dict:
            if text != well_formed(text):
                raise UsageError(f"{names[key]} is not valid UTF-8.")
            values[key] = value_from_text(text, annotation)
    return Checker(lambda path: names[path[0]]).check(values)


def _merge_all(layers: list[Layer]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for layer in layers:
        merged = _merge(merged, layer.values)
        for key in layer.values.keys() & _SERVER_MAPS:
            merged[key] = merged[key] | layer.values[key]
    return merged


def _merge(lower: Any, upper: Any) -> Any:
    if isinstance(lower, dict) and isinstance(upper, dict):
        return lower | {key: _merge(lower.get(key), value) for key, value in upper.items()}
    if isinstance(lower, list) and isinstance(upper, list):
        return lower + [item for item in upper if item not in lower]
    return upper


def _holds(values: Any, path: KeyPath) -> bool:
    for key in path:
        if not isinstance(values, dict) or key not in values:
            return False
        values = values[key]
    return True
