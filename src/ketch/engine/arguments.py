"""Read a call's arguments. Slips with one meaning pass, and other mistakes are explained."""

import json
from typing import Any

import msgspec
import msgspec.inspect

from ketch.engine.tools import Tool
from ketch.errors import ToolError
from ketch.text import did_you_mean, one_line

MAX_NESTING = 64


def parse(text: str) -> dict[str, Any]:
    value: Any = text
    try:
        # Twice, for JSON that was sent as a string of JSON.
        for _ in range(2):
            if isinstance(value, str):
                value = json.loads(value.strip() or "{}", strict=False)
        _require_shallow(value, MAX_NESTING)
        msgspec.json.encode(value)
    except UnicodeError as error:
        raise ToolError("The arguments hold half of a surrogate pair. Send whole ones.") from error
    except (ValueError, RecursionError) as error:
        raise ToolError(
            f"The arguments are not valid JSON ({error}). Send one JSON object. "
            f"Received: {one_line(text, 200)}"
        ) from error
    if not isinstance(value, dict):
        raise ToolError(f"The arguments must be a JSON object. Received: {one_line(text, 200)}")
    return value


def _require_shallow(value: object, levels: int) -> None:
    if isinstance(value, dict | list):
        if levels == 0:
            raise ValueError(f"more than {MAX_NESTING} levels of nesting")
        for item in value.values() if isinstance(value, dict) else value:
            _require_shallow(item, levels - 1)


def validate(tool: Tool[Any], given: dict[str, Any]) -> Any:
    try:
        return msgspec.convert(given, tool.parameters)
    except msgspec.ValidationError:
        return _validate_leniently(tool, given)


def _validate_leniently(tool: Tool[Any], given: dict[str, Any]) -> Any:
    info = msgspec.inspect.type_info(tool.parameters)
    assert isinstance(info, msgspec.inspect.StructType)
    fields = {field.encode_name: field for field in info.fields}
    mended = {}
    for name, value in given.items():
        if name not in fields:
            raise _mistake(tool, f"unknown argument {name}.{did_you_mean(name, fields)}")
        kinds = _kinds(fields[name].type)
        if value is not None or fields[name].required or msgspec.inspect.NoneType in kinds:
            mended[name] = _mended(value, kinds)
    try:
        return msgspec.convert(mended, tool.parameters, strict=False)
    except msgspec.ValidationError as error:
        raise _mistake(tool, f"{error}.") from error


def _kinds(info: msgspec.inspect.Type) -> set[type]:
    if isinstance(info, msgspec.inspect.Metadata):
        return _kinds(info.type)
    if isinstance(info, msgspec.inspect.UnionType):
        return {kind for option in info.types for kind in _kinds(option)}
    return {type(info)}


def _mended(value: object, kinds: set[type]) -> object:
    wants_text = msgspec.inspect.StrType in kinds
    if wants_text and type(value) is int:
        return str(value)
    if not wants_text and isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return parse(f'{{"value": {value}}}')["value"]
        except ToolError:
            return value  # not JSON after all, so it is refused by name and with the schema
    return value


def _mistake(tool: Tool[Any], problem: str) -> ToolError:
    schema = msgspec.json.encode(tool.spec().schema).decode()
    return ToolError(f"Wrong arguments for {tool.name}: {problem} Schema: {schema}")
