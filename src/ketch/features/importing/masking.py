"""Tell what may be a secret in a setting. In doubt it is one: that only keeps it private."""

import re
from typing import Any

from ketch.config.report import MASK, without_secrets
from ketch.engine import secret_patterns

_SECRET_KEYS = ("apiKey", "clientSecret")
_SECRET_MAPS = ("env", "headers")
_ONLY_A_VARIABLE = r"(?i)((bearer|basic|token) )?(\$\w+|\$\{\w+(:-)?\})|"
_SECRET_OPTION = r"(?i:--?[\w-]*(?:key|token|secret|passw|auth(?!or\b)|header)[\w-]*|-H)"
_AFTER_LABEL = re.compile(
    rf"""((?<![\w-]){_SECRET_OPTION}[ \t]+|(?i:bearer) )("[^"]*"|'[^']*'|[^\s"'*-][^\s"')]*)"""
)
_KEY_IN_ADDRESS = r"(?<=[/=])(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{24,}"


def is_subscription_token(value: object) -> bool:
    return re.search(r"sk-ant-o[ar]t\d", str(value)) is not None


def holds_secret(value: object) -> bool:
    return bool(masked(value) != value)


def masked(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        is_secret = key in _SECRET_MAPS
        return {k: _hidden(v) if is_secret else masked(v, k) for k, v in value.items()}
    if isinstance(value, list):
        return [
            _hidden(item) if re.fullmatch(_SECRET_OPTION, str(before)) else masked(item)
            for before, item in zip(["", *value], value, strict=False)
        ]
    if key in _SECRET_KEYS:
        return _hidden(value)
    if key == "apiKeyCommand":  # its arguments may be the key, or unlock it
        return re.sub(r"(?s)\s.*|=.*", f" {MASK}", str(value).strip())
    return masked_text(value) if isinstance(value, str) else value


def masked_text(text: str) -> str:
    end_of_rest = len(text)
    for start, end in sorted(secret_patterns.find(text), reverse=True):
        text = text[:start] + MASK + text[min(end, end_of_rest) :]
        end_of_rest = start
    text = _AFTER_LABEL.sub(lambda found: found[1] + _hidden(found[2]), text)
    text = re.sub(r"\w+://\S+", lambda found: re.sub(_KEY_IN_ADDRESS, MASK, found[0]), text)
    return without_secrets(text)


def _hidden(value: object) -> str:
    return str(value) if re.fullmatch(_ONLY_A_VARIABLE, str(value).strip('"')) else MASK
