"""A tool's JSON Schema, from its parameter type, in as few tokens as it takes."""

from functools import cache
from typing import Any

import msgspec

# Marks an argument that models send from habit. It is accepted, and costs no tokens.
UNADVERTISED = msgspec.Meta(extra_json_schema={"unadvertised": True})
_NOISE = ("title", "minimum", "maximum", "minLength", "additionalProperties")


@cache
def schema_of(parameters: type[msgspec.Struct], only_required: bool = False) -> dict[str, Any]:
    (_,), definitions = msgspec.json.schema_components([parameters], ref_template="#/$defs/{name}")
    root = definitions.pop(parameters.__name__)
    required = root.get("required", [])
    properties = {
        name: _trimmed(schema)
        for name, schema in root["properties"].items()
        if not schema.get("unadvertised") and (name in required or not only_required)
    }
    schema: dict[str, Any] = {"type": "object", "properties": properties}
    if required:
        schema["required"] = required
    if definitions:
        schema["$defs"] = definitions
    return schema


def _trimmed(schema: dict[str, Any]) -> dict[str, Any]:
    trimmed = {
        key: value
        for key, value in schema.items()
        if not (key in _NOISE and not isinstance(value, dict)) and (key != "default" or value)
    }
    options = [option for option in trimmed.get("anyOf", []) if option != {"type": "null"}]
    if len(options) == 1:
        del trimmed["anyOf"]
        return _trimmed(options[0]) | trimmed
    return trimmed
