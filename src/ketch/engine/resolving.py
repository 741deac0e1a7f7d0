"""Which tool a model's call means, and which calls may run together."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from ketch.engine import arguments
from ketch.engine.registry import ToolRegistry
from ketch.engine.tools import Tool
from ketch.errors import ToolError
from ketch.llm.messages import ToolCall
from ketch.text import did_you_mean

MAX_PARALLEL_CALLS = 10
_MAX_REDIRECTS = 3


class Resolved(NamedTuple):
    tool: Tool[Any]
    parsed: Any
    given: dict[str, Any]


def resolve(registry: ToolRegistry, call: ToolCall) -> Resolved:
    """At the end of its redirects. A mistake raises ToolError, which says how to mend it."""
    tool = _find(registry, call.name)
    given = arguments.parse(call.arguments)
    for _ in range(_MAX_REDIRECTS):
        parsed = arguments.validate(tool, given)
        redirect = tool.redirect(parsed) if tool.redirect else None
        if redirect is None:
            return Resolved(tool, parsed, given)
        tool, given = _find(registry, redirect.name), redirect.arguments
    raise ToolError(f"Call the tool itself, not {call.name} through {call.name}.")


def inner_call(registry: ToolRegistry, call: ToolCall) -> ToolCall:
    """The call that a redirect stands for, even if that one is malformed."""
    tool = registry.by_name.get(call.name)
    if tool is None or tool.redirect is None:
        return call
    try:
        redirect = tool.redirect(arguments.validate(tool, arguments.parse(call.arguments)))
    except ToolError:
        return call
    if redirect is None:
        return call
    given = msgspec.json.encode(redirect.arguments).decode()
    return msgspec.structs.replace(call, name=redirect.name, arguments=given)


def groups(registry: ToolRegistry, calls: list[ToolCall]) -> Iterator[list[ToolCall]]:
    """Read-only neighbours together, and each of the others alone."""
    together: list[ToolCall] = []
    for call in calls:
        tool = _tool_of(registry, call) if len(calls) > 1 else None
        # A malformed call will only be told its mistake.
        is_read_only = tool is None or tool.read_only
        is_full = len(together) >= MAX_PARALLEL_CALLS and not (tool and tool.delegates)
        if together and (is_full or not is_read_only):
            yield together
            together = []
        if is_read_only:
            together.append(call)
        else:
            yield [call]
    if together:
        yield together


def _tool_of(registry: ToolRegistry, call: ToolCall) -> Tool[Any] | None:
    try:
        return resolve(registry, call).tool
    except ToolError:
        return None


def _find(registry: ToolRegistry, name: str) -> Tool[Any]:
    if name not in registry.by_name:
        named = [each for each in registry.by_name if not registry.family_of(each)]
        known = ", ".join(dict.fromkeys([*named, *registry.promised]))
        hint = did_you_mean(name, [*registry.by_name, *registry.promised])
        raise ToolError(f"There is no tool {name}.{hint} Tools: {known}.")
    return registry.by_name[name]
