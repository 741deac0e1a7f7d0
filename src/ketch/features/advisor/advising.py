"""The advisor's own session: only web tools, and only five steps."""

import msgspec

from ketch.config import rules
from ketch.engine.entries import Note
from ketch.engine.registry import AGENT_LIMIT, Limit
from ketch.engine.runtime import Runtime
from ketch.engine.tools import prose
from ketch.errors import LimitError

MAX_STEPS = 5
_WEB_TOOLS = ("WebFetch", "WebSearch")


def confine(runtime: Runtime) -> None:
    registry = runtime.tools.registry

    async def leave_only_web_tools() -> str:
        """As its prefix is made, when every other feature has added its tools."""
        for name in _WEB_TOOLS:
            await registry.load(name)
            registry.by_name[name] = msgspec.structs.replace(registry.by_name[name], listed=True)
        others = {*registry.by_name, *registry.promised} - {*_WEB_TOOLS}
        only, refused = ([_rule(name) for name in names] for names in (_WEB_TOOLS, sorted(others)))
        if own := registry.limits.get(AGENT_LIMIT):
            registry.limits["its own"] = own
        registry.limits[AGENT_LIMIT] = Limit("the advisor's role", only, refused)
        return prose(__file__, "protocol.md")

    async def count_step() -> None:
        if runtime.turn.model_calls >= MAX_STEPS:
            raise LimitError(f"It had not answered after {MAX_STEPS} steps.")
        if runtime.turn.model_calls == MAX_STEPS - 1:
            await runtime.conversation.append(Note("This is your last step. Answer now."))

    runtime.seams.system_sections.append(leave_only_web_tools)
    runtime.seams.request_checks.append(count_step)


def _rule(tool: str) -> rules.Rule:
    return rules.from_short_form(tool, "allow", "advisor")
