"""Check JSON against an SDK's TypedDicts, refusing unknown fields.

pydantic can do this, but takes seconds to compile types that are as large as these.
"""

import types
import typing
from collections.abc import Iterable, Mapping
from functools import cache

import typing_extensions

_WRAPPERS = (typing.Required, typing.NotRequired, typing.Annotated)


def misfits(value, shape, path="body"):
    """Each place where the value does not fit."""
    origin, arguments = typing.get_origin(shape), typing.get_args(shape)
    if origin in _WRAPPERS:
        return misfits(value, arguments[0], path)
    if origin in (typing.Union, types.UnionType):
        return _closest(value, arguments, path)
    if typing_extensions.is_typeddict(shape):
        return _field_misfits(value, shape, path) if isinstance(value, dict) else [path]
    if origin is typing.Literal:
        return [] if value in arguments else [path]
    if origin in (dict, Mapping):
        return [] if isinstance(value, dict) else [path]
    if origin is not None and issubclass(origin, Iterable) and isinstance(value, list):
        places = [misfits(item, arguments[0], f"{path}.{at}") for at, item in enumerate(value)]
        return [place for each in places for place in each]
    return [] if shape in (object, type(value)) else [path]


def _closest(value, shapes, path):
    tried = []
    for shape in shapes:
        tried.append(misfits(value, shape, path))
        if not tried[-1]:
            return []
    return min(tried, key=lambda places: (places == [path], len(places)))


def _field_misfits(value, shape, path):
    fields = _fields(shape)
    required = {name for name, kind in fields.items() if typing.get_origin(kind) is typing.Required}
    places = [f"{path}.{name}" for name in (set(value) - set(fields)) | (required - set(value))]
    for name in set(value) & set(fields):
        places += misfits(value[name], fields[name], f"{path}.{name}")
    return places


@cache
def _fields(shape):
    return typing.get_type_hints(shape, include_extras=True)
