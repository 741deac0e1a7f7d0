"""Read claudio's files. Most of its settings have the same name and meaning in ketch."""

import os
from pathlib import Path
from typing import Any

from ketch.config import userfiles
from ketch.config.paths import absolute
from ketch.config.trust import FILTERS_FILE
from ketch.errors import UsageError
from ketch.features.importing import hooks, rules
from ketch.features.importing.offers import (
    SUBSCRIPTION,
    FiltersOffer,
    Layer,
    PluginOffer,
    Source,
    Survey,
    in_seconds,
    no_counterpart,
)
from ketch.features.importing.servers import offer_servers

_SAME_VALUES = frozenset(
    {
        *("model", "smallModel", "thinkingMode", "budgetTokens", "effortLevel", "apiBaseUrl"),
        *("permissionMode", "hookProfile", "sessionPersist", "costConfirmThreshold", "maxBudget"),
        *("autoCompact", "compactMode", "compactKeepN", "outputFilter", "codeFilterLevel"),
        *("outputStyle", "cavemanMode"),
    }
)
_SAME_MAPS = ("providers", "modelRouting", "lspServers")
_SAME_LISTS = ("denyTools", "denyPaths", "allowPaths")
_HOOK_NOTE = "it gets the call under tool_input on stdin"


def survey_files(survey: Survey) -> None:
    user, project = absolute("~"), survey.paths.project / ".claudio"
    home = user / ".claudio"
    files: list[tuple[Path, Layer]] = [
        (home / "settings.json", "home"),
        (home / "local.json", "home local"),
        (home / "local-settings.json", "home local"),
    ]
    if survey.has_project:
        files.append((project / "settings.json", "project"))
        _filters(survey, project / FILTERS_FILE, "project")
    for file, layer in files:
        if source := survey.open(file, layer):
            _settings(source)
    _filters(survey, user / ".config/claudio" / FILTERS_FILE, "home")
    _plugins(survey, home / "plugins")
    for name, what, why in (
        ("credentials.json", "the login", f"{SUBSCRIPTION}. For a key, run `ketch auth login`"),
        ("keybindings.json", "the key bindings", "ketch's actions have other names"),
    ):
        if os.path.lexists(home / name):
            Source(survey, home / name, "home", {}).omit(what, why)


def _settings(source: Source) -> None:
    for key, value in source.values.items():
        if key == "$schema" or (not value and value is not False):
            continue  # 0 and "" are how claudio leaves a setting unset
        if key in _SAME_VALUES:
            source.set((key,), value)
        elif key in _SAME_MAPS:
            for name, entry in source.table(key, value).items():
                source.set((key, name), entry)
        elif key in _SAME_LISTS:
            for text in source.texts(key, value, key != "allowPaths"):
                source.add((key,), text)
        else:
            _convert(source, key, value)


def _convert(source: Source, key: str, value: object) -> None:
    if key == "permissionRules":
        rules.from_claudio(source, value)
    elif key == "hooks":
        hooks.offer_hooks(source, value, _adapt_hook)
    elif key == "mcpServers":
        offer_servers(source, value)
    elif key == "snippets":
        snippets = source.table(key, value)
        if "enabled" in snippets:
            source.set((key, "enabled"), snippets["enabled"])
        for snippet in source.items("snippets.snippets", snippets.get("snippets")):
            source.add((key, "snippets"), snippet)
    else:
        source.omit(key, no_counterpart(key))


def _adapt_hook(_event: str, group: dict[str, Any]) -> str:
    (hook,) = group["hooks"]
    in_seconds(hook)
    return _HOOK_NOTE


def _filters(survey: Survey, file: Path, layer: Layer) -> None:
    try:
        text = userfiles.read_text(file)
    except UsageError as error:
        survey.problems.append(str(error))
        return
    if text and text.strip():
        survey.files.append(file)
        survey.offers.append(FiltersOffer(source=file, layer=layer, text=text))


def _plugins(survey: Survey, folder: Path) -> None:
    try:
        entries = sorted(folder.iterdir()) if folder.is_dir() else []
    except OSError as error:
        survey.problems.append(f"Cannot read {folder}: {error.strerror}.")
        return
    if entries:
        survey.files.append(folder)
    for entry in entries:
        if not os.path.isfile(entry):  # noqa: PTH113
            Source(survey, folder, "home", {}).omit(entry.name, "only files are plugins in ketch")
        elif not entry.name.startswith("."):
            survey.offers.append(PluginOffer(source=entry))
