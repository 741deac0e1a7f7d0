"""PyYAML, held to its own kind of error, and to values that are safe to print and send."""

from typing import Any

import yaml

from ketch.text import well_formed

MAX_DEPTH = 64
# With every alias written out.
MAX_CHARACTERS = 200_000


class LimitError(Exception):
    pass


def load(text: str) -> object:
    """Keys are always text. Raises YAMLError or LimitError."""
    try:
        return _Copier().copy(yaml.safe_load(text), depth=0)
    except RecursionError as error:
        raise _too_deep() from error
    except (ValueError, LookupError, AttributeError, TypeError, ArithmeticError) as error:
        # PyYAML lets these through for a value that does not fit its type, such as `!!bool x`.
        raise yaml.YAMLError(f"a value does not fit its type ({error})") from error


class _Copier:
    def __init__(self) -> None:
        self._room = MAX_CHARACTERS

    def copy(self, value: Any, depth: int) -> object:
        is_nested = isinstance(value, dict | list | tuple)
        self._room -= 1 if is_nested else 1 + len(str(value))
        if self._room < 0:
            raise LimitError(f"its aliases make it over {MAX_CHARACTERS:,} characters long.")
        if depth > MAX_DEPTH:
            raise _too_deep()
        if isinstance(value, dict):
            return {self.copy(str(k), depth): self.copy(v, depth + 1) for k, v in value.items()}
        if is_nested:
            return [self.copy(item, depth + 1) for item in value]
        return well_formed(value) if isinstance(value, str) else value


def _too_deep() -> LimitError:
    return LimitError(f"it nests more than {MAX_DEPTH} levels deep.")
