"""Read io's files."""

from pathlib import Path
from typing import Any

from ketch.config import userfiles
from ketch.config.paths import absolute
from ketch.features.importing import rules
from ketch.features.importing.offers import NO_COUNTERPART, KeyOffer, Source, Survey, parse_toml
from ketch.llm.credentials import Account
from ketch.llm.presets import presets

_MODES = {"prompt": "default", "allow": "bypassPermissions", "deny": "deny"}
_NO_PROVIDER = "ketch has no such provider"
_REASONS = {
    "session.max_turns": "ketch's maxTurns counts the model calls of one prompt, not a session",
    "theme": "ketch has other themes. /theme shows them",
}


def survey_files(survey: Survey) -> None:
    home = absolute("~") / ".io"
    bases: dict[str, str] = {}
    if source := survey.open(home / "config.toml", "home", read_toml):
        bases = _settings(source)
    if source := survey.open(home / "keys.toml", "home", read_toml):
        _keys(source, bases)
    file = survey.paths.project / ".io/config.toml"
    if survey.has_project and (source := survey.open(file, "project", read_toml)):
        _settings(source)


def read_toml(path: Path) -> dict[str, Any] | None:
    text = userfiles.read_text(path)
    return None if text is None else parse_toml(text, path)


def _settings(source: Source) -> dict[str, str]:
    """Returns the providers' own addresses."""
    values = dict(source.values)
    bases = _providers(source, source.table("provider", values.pop("provider", None)))
    for section in ("session", "permissions"):
        table = source.table(section, values.pop(section, None), section == "permissions")
        values |= {f"{section}.{key}": value for key, value in table.items()}
    for key, value in values.items():
        if key == "session.auto_compact":
            source.set(("autoCompact",), value)
        elif key == "permissions.default" and str(value) in _MODES:
            source.set(("permissionMode",), _MODES[value])
        elif key == "permissions.default":
            source.omit(key, f"expected one of {', '.join(_MODES)}", is_restriction=True)
        elif key == "permissions.denied_commands":
            for command in source.texts(key, value, True):
                rules.from_io(source, "deny", command)
        elif key == "permissions.allowed_commands":
            for command in source.texts(key, value):
                rules.from_io(source, "allow", command)
        else:
            why = _REASONS.get(key.removeprefix("permissions."), NO_COUNTERPART)
            source.omit(key, why, key.startswith("permissions.") and why == NO_COUNTERPART)
    return bases


def _providers(source: Source, table: dict[str, Any]) -> dict[str, str]:
    tables = dict(table)
    default = tables.pop("default", None)
    if default is not None:
        tables.setdefault(str(default), {})
    bases = {}
    for written, each in tables.items():
        name, given = written.replace("_", "-"), dict(source.table(f"provider.{written}", each))
        if name not in presets():
            source.omit(f"provider.{written}", _NO_PROVIDER)
            continue
        model = given.pop("deployment", None) or given.pop("model", None)
        if written == default:
            source.set(("model",), f"{name}/{model}" if model else name)
        elif model:
            source.omit(f"provider.{written}.model", f"pick it with --model {name}/{model}")
        entry = _provider_entry(name, given)
        if entry:
            source.set(("providers", name), entry)
        bases[name] = str(entry.get("apiBase", ""))
        for key in given:
            source.omit(f"provider.{written}.{key}", NO_COUNTERPART)
    return bases


def _provider_entry(name: str, given: dict[str, Any]) -> dict[str, Any]:
    """Takes out of `given` what it understands, and keeps what differs from the preset."""
    preset, entry = presets()[name], {}
    base = given.pop("base_url", None) or given.pop("endpoint", None)
    if base and _server_of(str(base)) != _server_of(preset.api_base):
        entry["apiBase"] = base
    variable, key = given.pop("api_key_env", None), given.pop("api_key", None)
    if key:
        entry["apiKey"] = key
    elif variable and variable not in preset.key_variables:
        entry["apiKey"] = f"${variable}"
    if region := given.pop("region", None):
        entry["region"] = region
    return entry


def _server_of(address: str) -> list[str]:
    return address.split("/")[:3]


def _keys(source: Source, bases: dict[str, str]) -> None:
    for written, key in source.values.items():
        name = written.replace("_", "-")
        if name not in presets():
            source.omit(f"the key for {written}", _NO_PROVIDER)
        elif not isinstance(key, str) or not (key.isascii() and key.strip().isprintable()):
            source.omit(f"the key for {written}", "it holds characters that no key has")
        elif key.strip():
            # With its address, so that a gateway's key never goes to the vendor.
            account = Account(key.strip(), bases.get(name, ""))
            offer = KeyOffer(source=source.path, provider=name, account=account)
            source.survey.offers.append(offer)
