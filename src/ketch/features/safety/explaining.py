"""Say what would become of a call, without making it."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from ketch.config import rules
from ketch.config.rules import Rule
from ketch.config.settings import Behavior, PermissionMode
from ketch.engine import arguments
from ketch.engine.events import RiskName
from ketch.engine.foreign_names import PLUGIN_PREFIX
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Tool
from ketch.errors import ToolError, UsageError
from ketch.features.safety.feature import Safety
from ketch.features.safety.verdict import Subject
from ketch.text import did_you_mean, well_formed

# To load one of these would start its program.
_FOREIGN_PREFIXES = ("mcp__", PLUGIN_PREFIX)


class Ground(msgspec.Struct, frozen=True):
    behavior: Behavior
    reason: str


class Explanation(msgspec.Struct, frozen=True):
    """`ketch permissions explain` prints it with --json."""

    behavior: Behavior
    reason: str
    mode: PermissionMode
    risk: RiskName | None
    sandboxed: bool
    findings: list[Ground]

    def __str__(self) -> str:
        details = [f"mode {self.mode}"]
        details += [f"class {self.risk}"] if self.risk else []
        details += ["in the sandbox"] if self.sandboxed else []
        grounds = [f"  {each.behavior:<6}{each.reason}" for each in self.findings]
        return "\n".join([f"{self.behavior} ({', '.join(details)})", *grounds])


def listing(mode: PermissionMode, found: Iterable[Rule]) -> str:
    rows = [f"{rule.behavior:<6}{rule}" for rule in found]
    return "\n".join([f"mode  {mode}", *(rows or ["There are no rules."])])


async def explain(runtime: Runtime, written_tool: str, text: str) -> Explanation:
    """`text` is a command, a path, an address, or whatever else the tool is given."""
    subject = await _subject(runtime, rules.tool_name(written_tool), text)
    gate = await runtime.services[Safety].gate()
    verdict = await gate.verdict_on(subject)
    grounds = [Ground(each.behavior, well_formed(each.reason)) for each in verdict.findings]
    return Explanation(
        behavior=verdict.behavior,
        reason=well_formed(verdict.reason),
        mode=runtime.mode,
        risk=verdict.risk_name,
        sandboxed=verdict.is_confined,
        findings=list(dict.fromkeys(grounds)),
    )


async def _subject(runtime: Runtime, name: str, text: str) -> Subject:
    workspace = runtime.workspace
    if not re.fullmatch(r"[\w-]+", name):
        raise UsageError('Name the tool first, as in `explain Bash "git status"`.')
    if not text.strip() and name in ("Bash", "Read", *rules.WRITERS):
        example = '"git status"' if name == "Bash" else "src/app.py"
        raise UsageError(f"Say what to judge, as in `explain {name} {example}`.")
    if name in ("Bash", "Terminal"):
        return Subject(name, Access(text, command=text, workdir=workspace.cwd))
    if name in rules.READERS:
        return Subject(name, Access(text, reads=[workspace.resolve(text)]), read_only=True)
    if name in rules.WRITERS:
        return Subject(name, Access(text, writes=[workspace.resolve(text)]))
    if name.startswith(_FOREIGN_PREFIXES):
        return Subject(name, Access(text))
    tool = await _own_tool(runtime, name)
    return Subject(name, _access(tool, text), tool.read_only, tool.internal)


async def _own_tool(runtime: Runtime, name: str) -> Tool[Any]:
    registry = runtime.tools.registry
    await registry.load(name)
    if name not in registry.by_name:
        hint = did_you_mean(name, [*registry.by_name, *registry.promised])
        raise UsageError(f"There is no tool {name} here.{hint}")
    return registry.by_name[name]


def _access(tool: Tool[Any], text: str) -> Access:
    """As the tool itself sees a call that has the text for each argument that it needs."""
    needed = dict.fromkeys(tool.spec().schema.get("required", []), text)
    try:
        return tool.access(arguments.validate(tool, needed))
    except ToolError as error:
        if tool.read_only and not tool.internal:  # by its name alone, it would seem harmless
            raise UsageError(f"Say what {tool.name} is given. {error}") from error
        return Access(text)
