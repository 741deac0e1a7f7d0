"""The settings in force, with where each came from, and without secrets."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ketch.config.layers import Configuration
from ketch.config.validation import KeyPath

MASK = "********"
_ASSIGNED_SECRET = re.compile(
    r"""((?:key|token|secret|passw)\w*=)(?:"[^"]*"|'[^']*'|[^\s&;]+)""", re.IGNORECASE
)


class Row(msgspec.Struct, frozen=True):
    key: str
    value: Any
    layer: str


def masked_settings(config: Configuration) -> dict[str, Any]:
    values: dict[str, Any] = _masked("", msgspec.to_builtins(config.settings))
    return values


def rows(config: Configuration) -> list[Row]:
    found = []
    for path, value in _leaves((), masked_settings(config)):
        origins = config.origins(path) or ["default"]
        if len(path) == 1 or origins != ["default"]:
            layer = " + ".join(origins) if isinstance(value, list) else origins[-1]
            found.append(Row(".".join(path), value, layer))
    return found


def _leaves(path: KeyPath, value: Any) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _leaves((*path, key), item)
    else:
        yield path, value


def _masked(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _masked(name, item) for name, item in value.items()}
    if not isinstance(value, str) or re.fullmatch(r"\$\w+|\$\{\w+\}|", value):
        return value
    if key == "apiKey":
        return MASK
    if key == "apiKeyCommand":  # its arguments may be the key, or unlock it
        return re.sub(r"(?s)\s.*|=.*", f" {MASK}", value.strip())
    return without_secrets(value)


def without_secrets(text: str) -> str:
    """Mask a URL's password, and what follows `key=` and its like."""
    return _ASSIGNED_SECRET.sub(rf"\1{MASK}", re.sub(r"(?<=://)[^/\s]+(?=@)", MASK, text))
