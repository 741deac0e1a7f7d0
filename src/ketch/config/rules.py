"""Permission rules from every layer, in one form and in the order in which they are tried."""

import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import dropwhile

import msgspec

from ketch.config.layers import Configuration, Layer
from ketch.config.settings import Behavior, Settings

READERS = ("Read", "Glob", "Grep", "Data", "Code", "LSP", "Analyze")
WRITERS = ("Edit", "Write", "NotebookEdit")
_OTHERS = ("Bash", "Terminal", "Screenshot", "WebFetch", "WebSearch", "Skill", "Agent")
_STARTING_AGENTS = ("SpawnTeammate", "TeamCreate", "InstantiateTeam")
_SPELLINGS = {name.lower(): name for name in (*READERS, *WRITERS, *_OTHERS)}
_SPELLINGS |= {"multiedit": "Edit", "task": "Agent"}
STRICTNESS: dict[Behavior, int] = {"allow": 0, "ask": 1, "deny": 2}


class Rule(msgspec.Struct, frozen=True):
    tool: str
    pattern: str | None
    behavior: Behavior
    layer: str
    setting: str
    sandbox: bool = True

    def __str__(self) -> str:
        shown = self.pattern if self.setting == "denyPaths" else self.short_form
        return f"{shown} in {self.setting} ({self.layer})"

    @property
    def short_form(self) -> str:
        return self.tool if self.pattern is None else f"{self.tool}({self.pattern})"

    @property
    def is_general(self) -> bool:
        return self.pattern in (None, "*")

    @property
    def restricts_commands(self) -> bool:
        """What Bash may not run unasked, Terminal may not either."""
        return self.behavior != "allow" and fnmatchcase("Bash", self.tool)

    def names(self, tool: str) -> bool:
        """A rule with a path is about reading or writing it, whichever tool does that."""
        if self.pattern is not None and self.tool in WRITERS:
            return tool in (*WRITERS, "MergeWork")
        if self.pattern is not None and self.tool == "Read":
            return tool in READERS
        if self.tool == "Agent" and tool in _STARTING_AGENTS:
            return True
        if tool == "Terminal" and self.restricts_commands:
            return True
        is_whole_server = self.tool.startswith("mcp__") and tool.startswith(f"{self.tool}__")
        return is_whole_server or fnmatchcase(tool, self.tool)


def tool_name(written: str) -> str:
    """A deny rule for `bash` must not silently match nothing."""
    return _SPELLINGS.get(written.lower(), written)


def by_layer(config: Configuration) -> list[list[Rule]]:
    layers = [list(_rules_of(layer)) for layer in config.layers]
    layers += [_shadowed_for_terminal(rules) for rules in layers]
    return [rules for rules in layers if rules]


def deciding(layers: Iterable[list[Rule]], matches: Callable[[Rule], bool]) -> Rule | None:
    """The first match within a layer, and the strictest across them."""
    firsts = (next(filter(matches, layer), None) for layer in layers)
    return max(filter(None, firsts), key=lambda rule: STRICTNESS[rule.behavior], default=None)


def _shadowed_for_terminal(rules: list[Rule]) -> list[Rule]:
    """Bash's restrictions that a Terminal rule precedes. In a layer apart, they still count."""
    later = dropwhile(lambda rule: rule.names("Bash") or not rule.names("Terminal"), rules)
    restrictions = (rule for rule in later if rule.restricts_commands)
    shadowed = [rule for rule in restrictions if not fnmatchcase("Terminal", rule.tool)]
    return [msgspec.structs.replace(rule, tool="Terminal") for rule in shadowed]


def hiding_rules(config: Configuration) -> list[Rule]:
    """The rules whose paths no tool may show. No allow rule makes an exception to them."""
    return [
        rule
        for rules in by_layer(config)
        for rule in rules
        if rule.behavior == "deny" and rule.tool == "Read" and rule.pattern is not None
    ]


def from_short_form(text: str, behavior: Behavior, layer: str) -> Rule:
    tool, _, rest = text.partition("(")
    pattern = rest.removesuffix(")") or None
    return Rule(tool_name(tool.strip()), pattern, behavior, layer, f"permissions.{behavior}")


def split_short_forms(text: str) -> list[str]:
    """The rules in one flag's value, which commas or spaces part outside brackets."""
    rules, depth = [""], 0
    for character in text:
        depth += {"(": 1, ")": -1}.get(character, 0)
        if depth <= 0 and re.match(r"[,\s]", character):
            rules.append("")
        else:
            rules[-1] += character
    return [rule for rule in rules if rule]


def _rules_of(layer: Layer) -> Iterator[Rule]:
    if not {"denyTools", "denyPaths", "permissions", "permissionRules"} & layer.values.keys():
        return
    settings = msgspec.convert(layer.values, Settings)
    for name in settings.deny_tools:
        rule = from_short_form(name, "deny", layer.name)
        yield msgspec.structs.replace(rule, setting="denyTools")
    for path in settings.deny_paths:
        yield Rule("Read", path, "deny", layer.name, "denyPaths")
    behaviors: tuple[Behavior, ...] = ("deny", "ask", "allow")
    for behavior in behaviors:
        for text in getattr(settings.permissions, behavior):
            yield from_short_form(text, behavior, layer.name)
    for each in settings.permission_rules:
        source = (layer.name, "permissionRules")
        yield Rule(tool_name(each.tool), each.pattern, each.behavior, *source, each.sandbox)
