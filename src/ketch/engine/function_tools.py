"""Make a tool of a Python function, from its signature and docstring."""

import inspect
import re
from collections.abc import Callable
from typing import Any, get_type_hints

import msgspec

from ketch.engine.callbacks import call_user_function
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult
from ketch.errors import UsageError
from ketch.text import one_line


def as_tool(function: Callable[..., Any], read_only: bool = False) -> Tool[Any]:
    name = getattr(function, "__name__", repr(function))
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise UsageError(f"The tool {name} needs a name of up to 64 ASCII letters, digits and _.")

    async def run(given: msgspec.Struct, _call: Invocation) -> ToolResult:
        value = await call_user_function(function, **msgspec.structs.asdict(given))
        return ToolResult(value if isinstance(value, str) else _as_json(value))

    description = inspect.getdoc(function) or name
    try:
        tool = Tool(
            name=name,
            description=description,
            lean_description=description,
            parameters=_parameter_type(function, name),
            run=run,
            access=lambda given: Access(one_line(_as_json(given))),
            read_only=read_only,
        )
        tool.spec()  # an unsupported type fails here, and not in mid-turn
    except (TypeError, NameError) as error:
        raise UsageError(f"The parameters of the tool {name} cannot be used: {error}.") from error
    return tool


def _parameter_type(function: Callable[..., Any], name: str) -> type[msgspec.Struct]:
    hints = get_type_hints(function, include_extras=True)
    fields: list[tuple[str, Any] | tuple[str, Any, Any]] = []
    for each in inspect.signature(function).parameters.values():
        if each.name not in hints or each.kind not in (
            each.POSITIONAL_OR_KEYWORD,
            each.KEYWORD_ONLY,
        ):
            raise TypeError(f"{each.name} must be a named parameter with a type annotation")
        field = (each.name, hints[each.name])
        fields.append(field if each.default is each.empty else (*field, each.default))
    return msgspec.defstruct(name, fields, bases=(Parameters,), kw_only=True, frozen=True)


def _as_json(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=str).decode()
