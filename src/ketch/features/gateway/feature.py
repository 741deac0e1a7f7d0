import re
from typing import Any, Literal

import msgspec

from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Invocation, Parameters, Redirect, Tool, ToolResult, prose
from ketch.errors import ToolError
from ketch.text import did_you_mean, one_line

_STATE_KEY = "gateway.announced"
_MAX_FOUND = 10


class GatewayParameters(Parameters, frozen=True):
    op: Literal["find", "describe", "call"]
    query: str = ""
    name: str = ""
    args: dict[str, Any] = msgspec.field(default_factory=dict)


async def start(runtime: Runtime) -> None:
    gateway = _Gateway(runtime)
    runtime.tools.registry.add(
        Tool(
            name="Gateway",
            description=f"{prose(__file__, 'gateway.md')} Tools: {', '.join(gateway.described)}.",
            parameters=GatewayParameters,
            run=gateway.run,
            access=lambda given: Access(f"{given.op} {given.name or given.query}"),
            redirect=_redirect,
            read_only=True,
            internal=True,
            listed=True,
        )
    )
    runtime.seams.system_sections.append(gateway.record_description)
    runtime.seams.turn_openers.append(gateway.announce_arrivals)


def _redirect(given: GatewayParameters) -> Redirect | None:
    if given.op != "find" and not given.name:
        raise ToolError(f"op={given.op} needs the tool's name.")
    return Redirect(given.name, given.args) if given.op == "call" else None


class _Gateway:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._registry = runtime.tools.registry
        self.described = [tool.name for tool in self._registry.unlisted()]
        self._recall()
        runtime.conversation.rewind_listeners.append(self._recall)

    def _recall(self) -> None:
        self._announced = self._runtime.conversation.recall(_STATE_KEY, list[str]) or []

    async def record_description(self) -> None:
        # A small model has no gateway, and is told only of the tools that were made for its job.
        self._mark_announced(self.described if not self._runtime.lean else [])

    async def announce_arrivals(self) -> None:
        unlisted = self._registry.unlisted()
        lean = self._runtime.lean
        arrivals = [
            tool
            for tool in unlisted
            if tool.name not in self._announced and (tool.lean_description or not lean)
        ]
        if arrivals:
            heading = "You can also call:" if lean else "New behind Gateway:"
            lines = [_full(tool) if lean else _brief(tool) for tool in arrivals]
            self._runtime.tell_model("\n".join([heading, *lines]), f"tools {arrivals[0].name}")
            self._mark_announced([*self._announced, *(tool.name for tool in arrivals)])

    def _mark_announced(self, names: list[str]) -> None:
        self._announced = names
        self._runtime.remember_with_note(_STATE_KEY, names)

    async def run(self, given: GatewayParameters, _call: Invocation) -> ToolResult:
        if given.op == "find":
            return ToolResult(self._find(given.query or given.name))
        tools = self._registry.by_name
        if given.name not in tools:
            raise ToolError(f"There is no tool {given.name}.{did_you_mean(given.name, tools)}")
        return ToolResult(_full(tools[given.name]))

    def _find(self, query: str) -> str:
        tools = self._registry.unlisted()
        words = re.findall(r"\w+", query.lower())

        def score(tool: Tool[Any]) -> int:
            name, description = tool.name.lower(), tool.description.lower()
            return sum(3 * (word in name) + (word in description) for word in words)

        found = sorted(
            (tool for tool in tools if score(tool) or not words), key=score, reverse=True
        )
        if not found:
            return f"Nothing matches. Tools: {', '.join(tool.name for tool in tools)}."
        # With few matches the schema comes along, which saves a describe.
        describe = _full if len(found) <= 3 else _brief
        return "\n".join(describe(tool) for tool in (found[:_MAX_FOUND] if words else found))


def _brief(tool: Tool[Any]) -> str:
    return f"{tool.name}: {one_line(tool.description)}"


def _full(tool: Tool[Any]) -> str:
    schema = msgspec.json.encode(tool.spec().schema).decode()
    return f"{tool.name}: {tool.description}\nArguments: {schema}"
