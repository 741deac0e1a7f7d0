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
_REFERENCE = r"(?:(?:Bearer|Basic|Token) )?\$\{(?:env:)?\w+\}|"
_SECRET_WORD = r"(?:key|token|secret|passw|auth|bearer|credential|cookie)"
_SECRET_FLAG = rf"(?i)--?[\w-]*(?:{_SECRET_WORD}[\w-]*|headers?|-pat|-pass)|-H"
_LABELLED_SECRET = rf"(?is)({_SECRET_WORD}[\w-]{{0,40}}[\"']?\s?[:=]\s?|\bBearer ).+"
_UUID = r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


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
        mask = _masked_entry if key in ("env", "headers") else _masked
        return {name: mask(name, item) for name, item in value.items()}
    if isinstance(value, list):
        return masked_arguments(value) if key == "args" else [_masked(key, item) for item in value]
    if not isinstance(value, str) or re.fullmatch(r"\$\w+|\$\{\w+\}|", value):
        return value
    if key in ("apiKey", "clientSecret"):
        return MASK
    if key == "apiKeyCommand":  # its arguments may be the key, or unlock it
        return re.sub(r"(?s)\s.*|=.*", f" {MASK}", value.strip())
    return masked_address(value) if key == "url" else without_secrets(value)


def _masked_entry(name: str, value: Any) -> Any:
    """Any variable or header may hold a secret, so only a reference to one is shown."""
    if not isinstance(value, str):
        return _masked(name, value)
    return value if re.fullmatch(_REFERENCE, value) else MASK


def masked_arguments(arguments: list[str]) -> list[str]:
    masked = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if re.fullmatch(_REFERENCE, argument):
            masked.append(argument)
        elif re.fullmatch(_SECRET_FLAG, before) and not argument.startswith("--"):
            masked.append(MASK)
        else:
            masked.append(masked_address(re.sub(_LABELLED_SECRET, rf"\1{MASK}", argument)))
    return masked


def masked_address(text: str) -> str:
    """Also mask long runs of letters and digits, as services put keys in paths and queries."""

    def masked(word: re.Match[str]) -> str:
        runs = re.findall(r"[A-Za-z0-9]{16,}", word[0])
        is_key = any(not run.isalpha() for run in runs) or re.fullmatch(_UUID, word[0])
        return MASK if is_key else word[0]

    text = re.sub(r"(?<=:-)[^{}]+(?=\})", MASK, text)  # the default in ${VAR:-default}
    return re.sub(r"[\w-]{16,}", masked, without_secrets(text))


def without_secrets(text: str) -> str:
    """Mask a URL's password, and what follows `key=` and its like."""
    return _ASSIGNED_SECRET.sub(rf"\1{MASK}", re.sub(r"(?<=://)[^/\s]+(?=@)", MASK, text))
