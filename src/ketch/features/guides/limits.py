"""Turn what a guide's file says of tools into a limit."""

import re
from collections.abc import Iterator

from ketch.config import rules
from ketch.config.pathglobs import escaped
from ketch.config.project_parts import AGENT_FILE
from ketch.config.rules import Rule
from ketch.engine.foreign_names import PLUGIN_PREFIX, labels, plugin_name
from ketch.engine.registry import Limit
from ketch.features.guides import filling
from ketch.features.guides.reading import GuideFile
from ketch.features.guides.skills import Skill

_COMMAND_TOOLS = ("Bash", "Terminal")
# Classes of commands, as in Bash(read-only), that are not run in order to change files.
_HARMLESS_CLASSES = ("read-only", "checks")


def of_skill(skill: Skill) -> Limit | None:
    """It may always read its own files, and run the commands that it has inline."""
    source = f"the skill {skill.name}"
    if skill.only_tools is None:
        return Limit(source, refused=skill.refused_tools) if skill.refused_tools else None
    only = [_rule(filling.with_folder(skill, rule.short_form)) for rule in skill.only_tools]
    if skill.folder is not None:
        only.append(_rule(f"Read(/{escaped(str(skill.folder))})"))
    for line in filling.inline_commands(skill):
        parts = re.split(r"&&|[;|]+", re.sub(r"\d?>&?\S+", "", line))
        only += [_rule(f"Bash({' '.join(part.split())})") for part in parts if part.strip()]
    return Limit(source, only, skill.refused_tools)


def of_agent(file: GuideFile, name: str, servers: list[str] | None, defined: list[str]) -> Limit:
    """`servers` are those that its file names, and `defined` all that there are while it leads."""
    only, refused = _named_tools(file)
    refused += [*(file.tool_rules("disallowedtools") or []), *_permissions(file, "deny")]
    if servers is not None:
        label = labels(servers) | labels(defined)
        refused += [_rule(f"mcp__{label[each]}") for each in defined if each not in servers]
        if only is not None and not any(rule.tool.startswith("mcp__") for rule in only):
            only += [_rule(f"mcp__{label[each]}") for each in servers]
    if only is not None and file.path.name.lower() == AGENT_FILE:
        plugins = sorted(file.path.parent.glob("plugins/*"))
        only += [_rule(PLUGIN_PREFIX + plugin_name(plugin.stem)) for plugin in plugins]
    edits = file.text("edits").lower()
    if edits not in ("", "ask"):
        raise file.mistake("edits can only be ask")
    asked = [*map(_rule, rules.WRITERS if edits else ()), *_permissions(file, "ask")]
    return Limit(f"the agent {name}", only, refused, asked)


def admits_changes(limit: Limit) -> bool:
    """Whether some call that changes files could pass it."""
    if any(limit.may_use(tool) for tool in rules.WRITERS):
        return True
    runners = [tool for tool in _COMMAND_TOOLS if limit.may_use(tool)]
    if limit.only is None:
        return bool(runners)
    open_ended = [rule for rule in limit.only if rule.pattern not in _HARMLESS_CLASSES]
    return any(rule.names(tool) for rule in open_ended for tool in runners)


def _named_tools(file: GuideFile) -> tuple[list[Rule] | None, list[Rule]]:
    switches = file.document.fields.get("tools")
    if not isinstance(switches, dict):
        return file.tool_rules("tools", "allowedtools"), []
    # opencode's form, as in {write: false}
    turned_on = [_rule(str(tool)) for tool, is_on in switches.items() if is_on is True]
    turned_off = [str(tool) for tool, is_on in switches.items() if is_on is not True]
    refused = [_rule(tool) for tool in turned_off if tool != "*"]
    return turned_on if "*" in turned_off else None, refused


def _permissions(file: GuideFile, wanted: str) -> Iterator[Rule]:
    """opencode's `permission`. What it allows is left out, since a limit only narrows."""
    given = file.document.fields.get("permission") or {}
    for tool, patterns in (given if isinstance(given, dict) else {"*": given}).items():
        for pattern, behavior in (
            patterns if isinstance(patterns, dict) else {"*": patterns}
        ).items():
            if behavior not in ("allow", "ask", "deny"):
                raise file.mistake(f"permission for {tool} is allow, ask or deny")
            if behavior == wanted:
                yield _rule(f"{tool}({pattern})")


def _rule(form: str) -> Rule:
    return rules.from_short_form(form, "allow", "guide")
