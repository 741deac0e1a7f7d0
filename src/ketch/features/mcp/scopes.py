"""Add a server to one of the person's files, or take it out, and leave the rest as it is."""

from pathlib import Path
from typing import Any, Literal

from ketch.config import editing, jsonc, mcp_files, trust, userfiles
from ketch.config.layers import Configuration
from ketch.config.paths import Paths, absolute, make_private_folder
from ketch.config.safewrite import replace_content, write_lock
from ketch.errors import UsageError

Scope = Literal["local", "project", "user"]
_KEY = "mcpServers"
_SCOPE_OF_LAYER = {
    "home": "user",
    "home local": "user",
    mcp_files.PROJECT_FILE: "project",
    "project local": "local",
    "flags": "this run",
}


def scope_of(config: Configuration, name: str) -> str:
    layer = (config.origins((_KEY, name)) or [""])[-1]
    return _SCOPE_OF_LAYER.get(layer, layer)


def files_of(paths: Paths, scope: Scope) -> list[Path]:
    """New servers go into the first."""
    if scope == "user":
        return [paths.home / "settings.json", paths.home / "local.json"]
    if scope == "project":
        return [paths.project / mcp_files.PROJECT_FILE, paths.project_config / "settings.json"]
    if paths.project_config.resolve() == paths.home:
        return []  # the user's own folder is no project
    return [paths.project_config / editing.LOCAL_FILE]


def holds(file: Path, name: str) -> bool:
    servers = _servers_node(file, userfiles.read_text(file) or "")
    return servers is not None and name in servers.members


def add(paths: Paths, scope: Scope, name: str, definition: dict[str, Any]) -> editing.Saved:
    if not files_of(paths, scope):
        raise UsageError("This folder is no project. Use --scope user.")
    file = files_of(paths, scope)[0]
    # A repository could link the file to settings that apply everywhere.
    leads_out = scope != "user" and not absolute(file).is_relative_to(paths.project)
    if leads_out and not trust.look_up(paths).is_trusted:
        raise UsageError(f"{file} leads out of a project that is not trusted.")
    if holds(file, name):
        raise UsageError(f"{file} already has {name}. Run `ketch mcp remove {name}` first.")
    root = jsonc.parse(userfiles.read_text(file) or "", str(file))
    if (
        scope == "project"
        and root
        and root.members.keys() - {"$schema"}
        and _KEY not in root.members
    ):
        raise UsageError(f'{file} has no "{_KEY}". Put its servers under that key first.')
    applies = []

    def keep_trust(before: str, after: str) -> None:
        applies.append(scope == "user" or editing.carry_trust_over(paths, file.name, before, after))

    make_private_folder(paths.home)
    mode = 0o666 if scope == "project" else 0o600
    editing.set_value(file, (_KEY, name), definition, mode, on_saved=keep_trust)
    if scope == "local":
        editing.ignore_local_file(file.parent)
    return editing.Saved(file, applies[0])


def remove(paths: Paths, scope: Scope, file: Path, name: str) -> None:
    target = absolute(file)
    try:
        with write_lock(target):
            saved = userfiles.load(target)
            servers = _servers_node(file, saved.text) if saved else None
            if saved is None or servers is None or name not in servers.members:
                return
            text = jsonc.without_member(saved.text, servers, name)
            replace_content(target, saved.encoding.encode(text))
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}.") from error
    if scope != "user":
        editing.carry_trust_over(paths, file.name, saved.text, text)


def _servers_node(file: Path, text: str) -> jsonc.Node | None:
    root = jsonc.parse(text, str(file))
    if root is None or _KEY in root.members or file.name != mcp_files.PROJECT_FILE:
        return root.members.get(_KEY) if root else None
    return root.members.get("servers", root)
