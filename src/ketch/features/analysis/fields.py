"""The fields of a JSON record."""

from collections.abc import Iterator

import msgspec

# The keys that lead to a value.
Path = tuple[str, ...]
NOT_JSON = object()
MAX_DEPTH = 4
_TYPES = {str: "string", int: "number", float: "number", bool: "boolean"}
_TYPES |= {list: "array", dict: "object", type(None): "null"}
_decoder = msgspec.json.Decoder()


def parsed(data: bytes) -> object:
    try:
        return _decoder.decode(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return NOT_JSON


def leaves(value: object, path: Path = ()) -> Iterator[tuple[Path, object]]:
    if not isinstance(value, dict) or len(path) >= MAX_DEPTH:
        yield path, value
        return
    for key, child in value.items():
        if isinstance(child, dict) and child:
            yield from leaves(child, (*path, key))
        else:
            yield (*path, key), child


def type_of(value: object) -> str:
    return _TYPES[type(value)]


def name_of(path: Path) -> str:
    """A key with a dot in it is quoted, to tell it from two keys."""
    keys = [msgspec.json.encode(key).decode() if "." in key or not key else key for key in path]
    return ".".join(keys) or "(value)"
