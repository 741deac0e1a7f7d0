"""Read Claude Code's files."""

import json
import os
import re
from pathlib import Path
from typing import Any

import msgspec

from ketch.config import userfiles
from ketch.config.paths import absolute
from ketch.config.rules import tool_name
from ketch.config.settings import Behavior
from ketch.errors import UsageError
from ketch.features.importing import hooks, rules
from ketch.features.importing.offers import (
    NO_COUNTERPART,
    SUBSCRIPTION,
    Layer,
    Source,
    Survey,
    no_counterpart,
)
from ketch.features.importing.servers import offer_servers
from ketch.text import counted, human_size

# It also holds each project's history, so it grows far beyond a settings file.
_MAX_STATE_BYTES = 200_000_000
_BEHAVIORS: tuple[Behavior, ...] = ("deny", "ask", "allow")
_SAME_MODES = ("default", "acceptEdits", "plan", "bypassPermissions")
_TOOL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
_BY_TRUST = "`ketch trust` decides whether the servers in .mcp.json start"
_REASONS = {
    "agent": "set it with `ketch config set agent NAME`, once `ketch agents` lists it",
    "cleanupPeriodDays": "ketch keeps sessions. Its retentionDays is for outputs and checkpoints",
    "enableAllProjectMcpServers": _BY_TRUST,
    "enabledMcpjsonServers": _BY_TRUST,
    "enabledPlugins": "ketch does not load Claude Code's plugins",
    "outputStyle": "ketch has styles of its own",
    "preferredNotifChannel": "ketch's `notifications` takes other values",
}


def survey_files(survey: Survey) -> None:
    moved = survey.environ.get("CLAUDE_CONFIG_DIR")
    folder = absolute(moved) if moved else absolute("~") / ".claude"
    files: dict[Layer, Path] = {"home": folder / "settings.json"}
    if survey.has_project:
        files["project"] = survey.paths.project / ".claude/settings.json"
        files["project local"] = survey.paths.project / ".claude/settings.local.json"
    sources = [each for layer, file in files.items() if (each := survey.open(file, layer))]
    switches = [each.values.get("disableAllHooks") for each in sources]
    off_in_project = next((each for each in reversed(switches) if each is not None), False)
    for source, switch in zip(sources, switches, strict=True):
        _settings(source, hooks_are_off=bool(switch if source.is_home else off_in_project))
    state_file = (folder if moved else folder.parent) / ".claude.json"
    if state := survey.open(state_file, "home", _read_state):
        _state(state)
    login = folder / ".credentials.json"
    if os.path.lexists(login):
        Source(survey, login, "home", {}).omit("the login", SUBSCRIPTION)


def _settings(source: Source, hooks_are_off: bool) -> None:
    for key, value in source.values.items():
        if key == "hooks" and hooks_are_off:
            source.omit(key, "disableAllHooks has turned them off")
        elif key == "hooks":
            hooks.offer_hooks(source, value, _adapt_hook)
        elif key in _CONVERTERS:
            _CONVERTERS[key](source, value)
        elif key not in ("$schema", "disableAllHooks"):
            restricts = key in ("deniedMcpServers", "allowedMcpServers")
            source.omit(key, _REASONS.get(key) or no_counterpart(key), restricts)


def _permissions(source: Source, value: object) -> None:
    permissions = dict(source.table("permissions", value, True))
    for behavior in _BEHAVIORS:
        given = permissions.pop(behavior, None)
        for text in source.texts(f"permissions.{behavior}", given, behavior != "allow"):
            rules.from_claude(source, behavior, text)
    folders = permissions.pop("additionalDirectories", None)
    for folder in source.texts("permissions.additionalDirectories", folders):
        source.add(("allowPaths",), folder)
    mode = permissions.pop("defaultMode", None)
    if mode == "bypassPermissions" and permissions.get("disableBypassPermissionsMode"):
        source.omit("permissions.defaultMode", "disableBypassPermissionsMode has turned it off")
    elif mode in _SAME_MODES:
        source.set(("permissionMode",), mode)
    elif mode is not None:
        source.omit(f"permissions.defaultMode {mode}", "no mode of ketch's means the same")
    for key in permissions:
        source.omit(f"permissions.{key}", NO_COUNTERPART, is_restriction=True)


def _adapt_hook(event: str, group: dict[str, Any]) -> str:
    """There a list of names matches exactly, and any other pattern anywhere in the name."""
    matcher = group.get("matcher", "*")
    if event in _TOOL_EVENTS and matcher not in ("*", ".*"):
        if re.fullmatch(r"[\w|, -]+", matcher):
            names = map(tool_name, re.split(r" *[|,] *", matcher.strip()))  # Task is now Agent
            group["matcher"] = "|".join(dict.fromkeys(names))
        else:
            group["matcher"] = f".*(?:{matcher}).*"
    return ""


def _model(source: Source, name: object) -> None:
    if name in ("default", "opusplan", "best"):
        source.omit(f"model {name}", "only Claude Code knows that name")
    else:
        source.set(("model",), name.removesuffix("[1m]") if isinstance(name, str) else name)


def _key_helper(source: Source, command: object) -> None:
    environ = source.values.get("env")
    if isinstance(environ, dict) and "ANTHROPIC_BASE_URL" in environ:
        source.omit("apiKeyHelper", "its key is for ANTHROPIC_BASE_URL. Add that to `providers`")
    else:
        source.set(("providers", "anthropic"), {"apiKeyCommand": command})


def _environment(source: Source, variables: object) -> None:
    if names := ", ".join(source.table("env", variables)):
        source.omit(f"env ({names})", "ketch takes variables from the shell that starts it")


def _sandbox(source: Source, value: object) -> None:
    sandbox = dict(source.table("sandbox", value, True))
    if sandbox.pop("enabled", False):
        source.set(("sandbox",), "on")
        for key in sandbox:
            restricts = key in ("filesystem", "network", "allowUnsandboxedCommands")
            source.omit(f"sandbox.{key}", "ketch's sandbox has no such setting", restricts)
    elif sandbox:
        source.omit("sandbox", "it is not enabled in this file")


def _thinking(source: Source, is_on: object) -> None:
    source.set(("thinkingMode",), "auto" if is_on else "disabled")


def _editor_mode(source: Source, mode: object) -> None:
    if mode == "vim":
        source.set(("vimMode",), True)


def _disable_shared_servers(source: Source, names: object) -> None:
    """ketch reads .mcp.json in place, so a server that was turned off would start again."""
    for name in source.texts("disabledMcpjsonServers", names, True):
        if source.is_home:
            source.omit(f"disabledMcpjsonServers {name}", _BY_TRUST, is_restriction=True)
        else:
            source.set(("mcpServers", name), {"disabled": True})


_CONVERTERS = {
    "alwaysThinkingEnabled": _thinking,
    "apiKeyHelper": _key_helper,
    "autoMemoryEnabled": lambda source, is_on: source.set(("autoMemoryExtract",), is_on),
    "disabledMcpjsonServers": _disable_shared_servers,
    "editorMode": _editor_mode,
    "effortLevel": lambda source, level: source.set(("effortLevel",), level),
    "env": _environment,
    "mcpServers": offer_servers,
    "model": _model,
    "permissions": _permissions,
    "sandbox": _sandbox,
}


def _state(source: Source) -> None:
    """Nearly all of ~/.claude.json is bookkeeping, which is passed over without a word."""
    offer_servers(source, source.values.get("mcpServers"))
    _editor_mode(source, source.values.get("editorMode"))
    if source.values.get("primaryApiKey"):
        source.omit("primaryApiKey", "it was issued to Claude Code. Run `ketch auth login`")
    paths, elsewhere = source.survey.paths, 0
    here = (str(paths.project), str(paths.cwd)) if source.survey.has_project else ()
    for folder, entry in source.table("projects", source.values.get("projects")).items():
        if folder in here:
            values = source.table(f"projects.{folder}", entry)
            _own_project(msgspec.structs.replace(source, layer="project local", values=values))
        elif isinstance(entry, dict) and entry.get("mcpServers"):
            elsewhere += 1
    if elsewhere:
        what = f"the MCP servers of {counted(elsewhere, 'other project')}"
        source.omit(what, "run `ketch import` in each")


def _own_project(source: Source) -> None:
    values = source.values
    servers = source.table("mcpServers", values.get("mcpServers"))
    disabled = source.texts("disabledMcpServers", values.get("disabledMcpServers"), True)
    offer_servers(source, servers, disabled)
    _disable_shared_servers(source, [name for name in disabled if name not in servers])
    _disable_shared_servers(source, values.get("disabledMcpjsonServers"))
    for text in source.texts("allowedTools", values.get("allowedTools")):
        rules.from_claude(source, "allow", text)


def _read_state(path: Path) -> object:
    try:
        if not path.is_file():
            return None
        if path.stat().st_size > _MAX_STATE_BYTES:
            raise UsageError(f"{path} is over the limit of {human_size(_MAX_STATE_BYTES)}.")
        text = userfiles.decode(path.read_bytes(), str(path)).text
        return json.loads(text) if text.strip() else None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}.") from error
