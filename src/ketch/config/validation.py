"""Check one layer of settings, and say exactly where it is wrong."""

import re
import types
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from ketch.config.settings import Settings
from ketch.errors import UsageError
from ketch.text import did_you_mean

KeyPath = tuple[str, ...]
_TYPE_WORDS = {
    "int": "a whole number",
    "float": "a number",
    "str": "text",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
}


@cache
def field_types(section: type[msgspec.Struct]) -> Mapping[str, Any]:
    return {field.encode_name: field.type for field in msgspec.structs.fields(section)}


def bare_type(annotation: Any) -> Any:
    """The type without its constraints, and without `| None`."""
    if get_origin(annotation) in (Annotated, Union, types.UnionType):
        return bare_type(get_args(annotation)[0])
    return annotation


def is_section(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, msgspec.Struct)


class Checker:
    def __init__(self, locate: Callable[[KeyPath], str]) -> None:
        self._locate = locate
        self.warnings: list[str] = []

    def check(self, values: object) -> dict[str, Any]:
        """The known keys of a layer. A wrong type raises, and an unknown key warns."""
        if not isinstance(values, dict):
            raise UsageError(f"{self._locate(())}: expected an object, as in {{...}}.")
        return self._section(values, Settings, ())

    def _section(
        self, values: dict[str, Any], section: type[msgspec.Struct], path: KeyPath
    ) -> dict[str, Any]:
        known = field_types(section)
        checked = {}
        for key, value in values.items():
            here = (*path, key)
            if key in known:
                checked[key] = self._value(value, known[key], here)
            elif key != "$schema":
                self._warn_unknown(here, known)
        return checked

    def _value(self, value: object, annotation: Any, path: KeyPath) -> object:
        bare = bare_type(annotation)
        if isinstance(value, dict) and is_section(bare):
            value = self._section(value, bare, path)
        elif isinstance(value, dict) and get_origin(bare) is dict:
            return self._map(value, bare, path)
        elif isinstance(value, list) and get_origin(bare) is list:
            (item_type,) = get_args(bare)
            numbered = enumerate(value, 1)
            return [self._value(item, item_type, (*path, str(at))) for at, item in numbered]
        try:
            msgspec.convert(value, annotation)
        except msgspec.ValidationError as error:
            problem = _explain(error, value, annotation)
            raise UsageError(f"{self._locate(path)}: {'.'.join(path)}: {problem}.") from error
        except UnicodeError as error:
            raise UsageError(f"{self._locate(path)}: {'.'.join(path)}: Expected UTF-8.") from error
        return value

    def _map(self, values: dict[str, Any], annotation: Any, path: KeyPath) -> dict[str, Any]:
        key_type, item_type = get_args(annotation)
        known = get_args(key_type)  # none, unless the keys are a fixed set
        checked = {}
        for key, item in values.items():
            if key in known or not known:
                checked[key] = self._value(item, item_type, (*path, key))
            else:
                self._warn_unknown((*path, key), known)
        return checked

    def _warn_unknown(self, path: KeyPath, known: Iterable[str]) -> None:
        problem = f"{self._locate(path)}: unknown setting {'.'.join(path)}."
        self.warnings.append(problem + did_you_mean(path[-1], known))


def _explain(error: msgspec.ValidationError, value: object, annotation: Any) -> str:
    bare = bare_type(annotation)
    if missing := re.search(r"missing required field `(\w+)`", str(error)):
        return f"Expected the key {missing[1]}"
    if "matching regex" in str(error):
        notes = get_args(annotation)[1:]
        examples = [each for note in notes for each in getattr(note, "examples", None) or []]
        wanted = f"something like {examples[0]}" if examples else "text without a NUL character"
        return f"Expected {wanted}, got {value!r}"
    if get_origin(bare) is Literal:
        return f"Expected one of {', '.join(get_args(bare))}"
    if is_section(bare):
        return f"Expected an object with any of the keys {', '.join(field_types(bare))}"
    if get_origin(bare) is list and not isinstance(value, list):
        example = "[{...}]" if is_section(bare_type(get_args(bare)[0])) else '["a", "b"]'
        return f"Expected a list, as in {example}"
    return re.sub(r"`(\w+)(?: \| null)?`", lambda found: _in_words(found[1]), str(error))


def _in_words(type_name: str) -> str:
    return _TYPE_WORDS.get(type_name, type_name)


def _is_nullable(annotation: Any) -> bool:
    if get_origin(annotation) is Annotated:
        annotation = get_args(annotation)[0]
    return types.NoneType in get_args(annotation)


def value_from_text(text: str, annotation: Any) -> object:
    """A value typed on a command line or in the environment, where text has no quotes."""
    bare = bare_type(annotation)
    if text == "null" and _is_nullable(annotation):
        return None
    if bare is str or get_origin(bare) is Literal:
        return text
    if bare is bool and text.lower() in ("1", "0", "true", "false"):
        return text.lower() in ("1", "true")
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return text  # the check that follows says what was expected
