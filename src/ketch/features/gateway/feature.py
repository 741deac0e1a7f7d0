from typing import Any, Literal

import msgspec

from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import After
from ketch.engine.tools import Access, Invocation, Parameters, Redirect, Tool, ToolResult, prose
from ketch.errors import ToolError
from ketch.text import did_you_mean, one_line

_STATE_KEY = "gateway.announced"
_MAX_FOUND = 10
_STEM = 5
_MAX_NAMED_OF_FAMILY = 40


class GatewayParameters(Parameters, frozen=True):
    op: Literal["find", "describe", "call"]
    query: str = ""
    name: str = ""
    args: dict[str, Any] = msgspec.field(default_factory=dict)


async def start(runtime: Runtime) -> None:
    gateway = _Gateway(runtime)
    gateway.declare()
    runtime.seams.system_sections.append(gateway.record_description)
    runtime.seams.turn_openers.append(gateway.announce_arrivals)
    runtime.tools.add_after(After.SENSORS, gateway.announce_after_call)


def _redirect(given: GatewayParameters) -> Redirect | None:
    if given.op != "find" and not given.name:
        raise ToolError(f"op={given.op} needs the tool's name.")
    return Redirect(given.name, given.args) if given.op == "call" else None


class _Gateway:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._registry = runtime.tools.registry
        self._recall()
        runtime.conversation.rewind_listeners.append(self._recall)

    def _recall(self) -> None:
        self._announced = self._runtime.conversation.recall(_STATE_KEY, list[str]) or []

    def declare(self) -> None:
        hints = self._hints().items()
        names = ", ".join(f"{name} ({hint})" if hint else name for name, hint in hints)
        self._registry.by_name["Gateway"] = Tool(
            name="Gateway",
            description=f"{prose(__file__, 'gateway.md')} Tools: {names}.",
            parameters=GatewayParameters,
            run=self._run,
            access=lambda given: Access(f"{given.op} {given.name or given.query}"),
            redirect=_redirect,
            read_only=True,
            internal=True,
            listed=True,
        )

    def _hints(self) -> dict[str, str]:
        registry = self._registry
        loaded = [tool.name for tool in registry.unlisted() if not registry.family_of(tool.name)]
        promised = {name: promise.hint for name, promise in registry.usable_promises().items()}
        return {name: "" for name in loaded if name not in promised} | promised

    async def record_description(self) -> None:
        self.declare()
        # A small model has no gateway, and is told only of the tools that were made for its job.
        self._mark_announced([] if self._runtime.lean else list(self._hints()))

    async def announce_after_call(self, _call: Invocation, result: ToolResult) -> ToolResult:
        await self.announce_arrivals()
        return result

    async def announce_arrivals(self) -> None:
        known, registry = set(self._announced), self._registry
        tools = [tool for tool in registry.unlisted() if tool.name not in known]
        if self._runtime.lean:
            news = {tool.name: _full(tool) for tool in tools if tool.lean_description}
            heading, lines = "You can also call:", list(news.values())
        else:
            hints = registry.usable_promises().items()
            news = {
                name: f"{name} {each.hint}".strip() for name, each in hints if name not in known
            }
            news |= {tool.name: _brief(tool) for tool in tools}
            heading, lines = "New behind Gateway:", self._by_family(news)
        if news:
            self._runtime.tell_model("\n".join([heading, *lines]), f"tools {next(iter(news))}")
            self._mark_announced([*self._announced, *news])

    def _by_family(self, news: dict[str, str]) -> list[str]:
        """A server's many tools get only their names."""
        lines = []
        members: dict[str, list[str]] = {}
        for name, line in news.items():
            family = self._registry.family_of(name)
            if family is None or family == name:
                lines.append(line)
            else:
                members.setdefault(family, []).append(name.removeprefix(family[:-1]))
        for family, names in members.items():
            more = ", and more" if len(names) > _MAX_NAMED_OF_FAMILY else ""
            lines.append(f"{family}: {', '.join(names[:_MAX_NAMED_OF_FAMILY])}{more}")
        return lines

    def _mark_announced(self, names: list[str]) -> None:
        self._announced = names
        self._runtime.remember_with_note(_STATE_KEY, names)

    async def _run(self, given: GatewayParameters, _call: Invocation) -> ToolResult:
        registry = self._registry
        if given.op == "find" or given.name.endswith("*"):
            query = given.query or given.name
            await registry.load_for_search(query)
            return ToolResult(self._find(query))
        await registry.load(given.name)
        if given.name not in registry.by_name:
            hint = did_you_mean(given.name, [*registry.by_name, *registry.promised])
            raise ToolError(f"There is no tool {given.name}.{hint}")
        return ToolResult(_full(registry.by_name[given.name]))

    def _find(self, query: str) -> str:
        tools = self._registry.unlisted()
        from ketch.engine.words import of, telling

        words = [word for word in telling(query) if word not in ("tool", "tools")]
        hints = self._hints()

        def score(tool: Tool[Any]) -> int:
            name = of(f"{tool.name} {hints.get(tool.name, '')}")
            described = of(tool.description)
            return sum(3 * _is_among(word, name) + _is_among(word, described) for word in words)

        scores = {tool.name: score(tool) for tool in tools}
        # What matches far less than the best is noise.
        least = max(1, max(scores.values(), default=0) // 2) if words else 0
        found = [tool for tool in tools if scores[tool.name] >= least]
        found.sort(key=lambda tool: -scores[tool.name])
        if not found:
            return f"Nothing matches. Tools: {', '.join(self._hints())}."
        # With few matches the schema comes along, which saves a describe.
        describe = _full if len(found) <= 3 else _brief
        shown = found[:_MAX_FOUND] if words else found
        more = [f"[{len(found) - len(shown)} more match. Use other words.]"] * (shown != found)
        return "\n".join([*map(describe, shown), *more])


def _is_among(word: str, others: list[str]) -> bool:
    """By their first letters, so that "definitions" finds "definition"."""
    return any(word[:_STEM] == other[:_STEM] or word == other.removesuffix("s") for other in others)


def _brief(tool: Tool[Any]) -> str:
    return f"{tool.name}: {one_line(tool.description)}"


def _full(tool: Tool[Any]) -> str:
    schema = msgspec.json.encode(tool.spec().schema).decode()
    return f"{tool.name}: {tool.description}\nArguments: {schema}"
