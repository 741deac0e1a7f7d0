"""Translate permission rules. What allows may come out narrower, and what forbids wider."""

import re
from fnmatch import fnmatchcase

import msgspec

from ketch.config.pathglobs import escaped
from ketch.config.paths import absolute
from ketch.config.rules import READERS, STRICTNESS, WRITERS, tool_name
from ketch.config.settings import Behavior, PermissionRule
from ketch.features.importing.offers import Source

_PATH_TOOLS = (*READERS, *WRITERS)
_OLD_NAMES = {"LS": "Glob", "NotebookRead": "Read"}


def from_claude(source: Source, behavior: Behavior, text: str) -> None:
    what, restricts = f"{behavior} {text}", behavior != "allow"
    found = re.fullmatch(r"(?s)([\w*-]+)(?:\((.*)\))?", text)
    if found is None:
        source.omit(what, "a rule is written as Tool or Tool(pattern)", restricts)
        return
    written, pattern = found[1], found[2] or None
    tool = tool_name(_OLD_NAMES.get(written, written) if restricts else written)
    if not restricts and (why := _why_wider(written, tool, pattern)):
        source.omit(what, why)
    elif pattern is None and tool == "Edit":
        source.rule(behavior, tool, "*")  # there it names every tool that edits
    elif pattern is None and tool == "Read" and restricts:
        for reader in READERS:
            source.rule(behavior, reader, None)
    elif pattern is None or tool not in _PATH_TOOLS:
        # Brackets are escaped there, and plain here.
        source.rule(behavior, tool, pattern and re.sub(r"\\([()])", r"\1", pattern))
    elif pattern.startswith("!"):
        source.omit(what, "ketch's path rules have no exceptions")
    else:
        for each in _claude_paths(source, pattern, restricts):
            source.rule(behavior, tool, each)


def _why_wider(written: str, tool: str, pattern: str | None) -> str | None:
    if written not in (tool, "MultiEdit"):
        return f"Claude Code has no tool {written}, and in ketch it would allow {tool}"
    if "*" in tool and not re.match(r"mcp__[^*]+__", tool):
        return "in ketch its * would allow tools that it does not allow there"
    if pattern and tool == "NotebookEdit":
        return "in ketch it would allow every kind of edit to those paths"
    if pattern and tool in _PATH_TOOLS and ".." in pattern.split("/"):
        return "in ketch its .. could reach further. Write it as an absolute path"
    return None


def _claude_paths(source: Source, pattern: str, restricts: bool) -> list[str]:
    """There, one slash starts at the settings' own folder. Here, it is also the system's root."""
    if not restricts:
        pattern = _without_alternatives(pattern)
    if not pattern.startswith("/") or pattern.startswith("//"):
        return [pattern if restricts else _anchored(pattern)]
    if not source.is_home:
        return [pattern if restricts else f".{pattern}"]
    folder, user = source.path.parent, absolute("~")
    start = f"~/{folder.relative_to(user)}" if folder.is_relative_to(user) else f"/{folder}"
    beside_settings = escaped(start) + pattern
    # Whoever wrote a deny rule so most likely meant the system's root.
    return [beside_settings, pattern] if restricts else [beside_settings]


def _without_alternatives(pattern: str) -> str:
    """Braces are plain characters in the other products' patterns."""
    return re.sub(r"(?<!\\)[{}]", r"\\\g<0>", pattern)


def _anchored(pattern: str) -> str:
    """Without `./`, ketch would take `src/**` for any folder of that name."""
    is_name = "/" not in pattern.rstrip("/") and not pattern.startswith("$")
    return pattern if is_name or pattern.startswith(("/", "~/", "./", "**/")) else f"./{pattern}"


def from_claudio(source: Source, entries: object) -> None:
    rules = []
    for number, entry in enumerate(source.items("permissionRules", entries, True), 1):
        try:
            given = (
                {k: v for k, v in entry.items() if v != ""} if isinstance(entry, dict) else entry
            )
            rules.append(msgspec.convert(given, PermissionRule))
        except msgspec.ValidationError as error:
            allows = isinstance(entry, dict) and entry.get("behavior") == "allow"
            source.omit(f"permissionRules.{number}", str(error), not allows)
    for at, rule in enumerate(rules):
        if rule.behavior == "allow":
            _allow_from_claudio(source, rule, rules)
        else:
            has_exceptions = any(_is_exception(earlier, rule) for earlier in rules[:at])
            source.rule(rule.behavior, rule.tool, rule.pattern, has_exceptions)


def _allow_from_claudio(source: Source, rule: PermissionRule, rules: list[PermissionRule]) -> None:
    tool, pattern = tool_name(rule.tool), rule.pattern
    what = f"allow {rule.tool}({pattern})"
    if pattern in (None, "*"):
        source.rule("allow", tool, None)
    elif tool in WRITERS and msgspec.structs.replace(rule, tool="Write") not in rules:
        source.omit(what, "in ketch it would also allow Write to create those files")
    elif "*" in tool and str(pattern).startswith("/"):
        source.omit(what, "in ketch it would also match from the project's root")
    elif pattern and tool in _PATH_TOOLS:
        path = _anchored(_without_alternatives(pattern))
        source.rule("allow", tool, re.sub(r"^/+", "//", path))
    else:
        source.rule("allow", tool, pattern)


def _is_exception(earlier: PermissionRule, rule: PermissionRule) -> bool:
    return (
        STRICTNESS[earlier.behavior] < STRICTNESS[rule.behavior]
        and fnmatchcase(earlier.tool, rule.tool)
        and fnmatchcase(earlier.pattern or "*", rule.pattern or "*")
    )


def from_io(source: Source, behavior: Behavior, command: str) -> None:
    """io lists programs. An allowed entry of several words is taken as one exact command."""
    if behavior != "allow":
        source.rule(behavior, "Bash", f"{command} *")
        return
    literal = command.replace("*", "\\*")
    source.rule(behavior, "Bash", literal if " " in command else f"{literal} *")
