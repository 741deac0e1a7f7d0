"""Find agents. It all blocks."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, get_args

import msgspec

from ketch.config import guide_folders, project_parts
from ketch.config.guide_folders import GuideFolder, Scope
from ketch.config.layers import Configuration
from ketch.config.project_parts import AGENT_FILE
from ketch.config.settings import READING_MODES, McpServer, PermissionMode
from ketch.engine.profiles import OWN_PROVIDER
from ketch.engine.registry import Limit
from ketch.engine.runtime import Persona
from ketch.errors import UsageError
from ketch.features.guides import limits, providers, roles
from ketch.features.guides.reading import BUILT_IN, Found, GuideFile, Reader
from ketch.text import did_you_mean

_MODES: dict[str, PermissionMode] = {mode.lower(): mode for mode in get_args(PermissionMode)}
_MODES |= {"dontask": "default", "manual": "default"}
# The order in which they are listed, and in which Tab goes through them.
_FIRST = ("build", "plan", "debug", "review")


class Agent(msgspec.Struct, frozen=True):
    persona: Persona
    description: str
    path: Path
    scope: Scope
    prompt: str
    model: str | None
    mode: PermissionMode | None
    limit: Limit
    # Skills from elsewhere that it starts with, beside its own.
    skills: list[str]
    # It is meant to be given work by another agent, so Tab passes it by.
    is_delegate: bool

    @property
    def name(self) -> str:
        return self.persona.name


def find(reader: Reader, overrides: dict[str, str] | None = None) -> Found[Agent]:
    """Those that are meant to lead come first. `overrides` has providers, by an agent's name."""
    config = reader.config
    from_file = partial(_from_file, config, overrides or {})
    folders = [GuideFolder(BUILT_IN / "agents", "built-in")]
    folders += guide_folders.of_kind("agents", config.paths, config.bare)
    found = reader.collect(_files_in(folders), from_file)
    for file in roles.at_every_tier():
        if file.name not in found.usable and file.name not in found.broken:
            _, found.usable[file.name] = from_file(file)
    first = {name: found.usable[name] for name in _FIRST if name in found.usable}
    ordered = sorted((first | found.usable).items(), key=lambda pair: pair[1].is_delegate)
    return Found(dict(ordered), found.broken)


def named(found: Found[Agent], name: str) -> Agent:
    if agent := found.usable.get(name.lower()):
        return agent
    if problem := found.broken.get(name.lower()):
        raise UsageError(problem)
    hint = did_you_mean(name, found.usable)
    raise UsageError(f"There is no agent {name}.{hint} There are: {', '.join(found.usable)}.")


def _files_in(folders: list[GuideFolder]) -> Iterator[tuple[GuideFolder, Path, str]]:
    for folder in folders:
        for path in guide_folders.markdown_files(folder.path, AGENT_FILE):
            if path.name.lower() != "readme.md":
                yield folder, path, path.parent.name if _has_folder(path) else path.stem


def _has_folder(path: Path) -> bool:
    return path.name.lower() == AGENT_FILE


def _from_file(
    config: Configuration, overrides: dict[str, str], file: GuideFile
) -> tuple[str, Agent]:
    name, is_of_project = file.given_name(), file.scope == "project"
    if not name or not (file.document.body or file.document.fields):
        raise file.mistake("it is empty" if name else "it needs a name of letters or digits")
    agreed = config.agreed.get(project_parts.AGENTS, {})
    header = agreed.get(project_parts.name_of(file.path, config.paths))
    is_agreed = not is_of_project or header == file.header.splitlines()
    servers = _servers(file)
    own = {key: server for key, server in (servers or {}).items() if server and is_agreed}
    defined = list(config.settings.mcp_servers | own)
    mode, model = _mode(file), file.model(config.trusted)
    known = config.settings.mcp_servers | own
    given = {key: known[key] for key in servers or {} if key in known}
    program = providers.profile_of(file, mode, given, overrides.get(name.lower()))
    if program and not is_agreed and (file.text("provider") or program.command):
        raise file.mistake("it runs a program, so it needs your consent: run `ketch trust`")
    if program or file.text("provider").lower() not in ("", OWN_PROVIDER):
        model = None  # it is none of ketch's
    folder = file.path.parent if _has_folder(file.path) else None
    return name, Agent(
        persona=Persona(name, folder, is_of_project, own, program=program),
        description=file.description(),
        path=file.path,
        scope=file.scope,
        prompt=file.document.body,
        model=model,
        mode=mode if is_agreed or mode in READING_MODES else None,
        limit=limits.of_agent(file, name, None if servers is None else list(servers), defined),
        skills=file.document.strings("skills"),
        is_delegate=file.text("mode") == "subagent" or program is not None,
    )


def _mode(file: GuideFile) -> PermissionMode | None:
    written = file.text("permissionmode")
    if written and written.lower() not in _MODES:
        raise file.mistake(f"permissionMode is one of {', '.join(get_args(PermissionMode))}")
    return _MODES.get(written.lower())


def _servers(file: GuideFile) -> dict[str, McpServer | None] | None:
    """A name alone stands for a server in the settings."""
    written = file.document.fields.get("mcpservers")
    if written is None:
        return None
    items = file.document.strings("mcpservers") if isinstance(written, str) else written
    servers: dict[str, Any] = {}
    for item in items if isinstance(items, list) else [items]:
        servers |= item if isinstance(item, dict) else {str(item): None}
    try:
        return msgspec.convert(servers, dict[str, McpServer | None])
    except msgspec.ValidationError as error:
        raise file.mistake(f"mcpServers: {error}") from error
